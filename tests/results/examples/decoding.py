"""One small result of each further kind in skneuro.decoding."""


def make(people):
    return []
