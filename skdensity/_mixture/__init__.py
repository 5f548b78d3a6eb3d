"""The mixture estimator for tables."""
