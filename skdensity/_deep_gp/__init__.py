"""The constrained deep Gaussian process: its prior, sampler and estimators."""
