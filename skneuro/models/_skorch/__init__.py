"""What every network shares: scikit-learn's semantics on skorch, and the training loop."""
