"""The causal convolutional model of responses."""
