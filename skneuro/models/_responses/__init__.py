"""Models from the features of a sound to a neural response."""
