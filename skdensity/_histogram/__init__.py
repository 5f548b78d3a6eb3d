"""The histogram estimator."""
