"""Predict real responses from the layers of a model."""
