"""One small result of each further kind in skneuro.brain."""


def make(people):
    return []
