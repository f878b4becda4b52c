"""The study of Koumura et al. (2019)."""
