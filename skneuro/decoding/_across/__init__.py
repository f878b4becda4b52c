"""Decoders that are trained on some people and tested on others."""
