"""Tuning to pure tones."""
