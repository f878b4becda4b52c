"""Take units out of a model, and see what it loses."""
