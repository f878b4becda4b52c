"""The linear model of responses."""
