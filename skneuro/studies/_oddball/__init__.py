"""The study of O'Reilly et al. (2022)."""
