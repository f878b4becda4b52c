"""One small result of each further kind in skneuro.stats."""


def make(people):
    return []
