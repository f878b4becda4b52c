"""Every pair of conditions: `decode_pairs`, and what is done with its matrices."""
