"""Tuning to amplitude modulation."""
