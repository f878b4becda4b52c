"""Representational similarity between the layers of a model and a brain."""
