"""What is known of the data: weights, ties, scales, bounds and bandwidths."""
