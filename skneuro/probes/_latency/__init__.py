"""Peak latencies, and the classes of units that follow from them."""
