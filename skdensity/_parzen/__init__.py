"""The kernel density estimator."""
