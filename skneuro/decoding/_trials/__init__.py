"""Step 1: read the trials and their labels, and refuse what cannot be decoded."""
