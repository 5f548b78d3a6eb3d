"""The constrained deep Gaussian process: its prior, likelihoods and sampler."""
