"""The dilated convolutional network: its module, estimator, recipes and controls."""
