"""An estimator as a user would write it, with a density and draws and nothing else."""

import numpy as np
from scipy import stats

from skdensity.base import BaseDensity, Distribution


class Normal(Distribution):
    def __init__(self, mean, covariance):
        self.mean, self.covariance = mean, covariance

    def log_pdf(self, X):
        law = stats.multivariate_normal(self.mean, self.covariance)
        return np.reshape(law.logpdf(X), len(X))

    def sample(self, n, rng):
        return rng.multivariate_normal(self.mean, self.covariance, n)


class NormalDensity(BaseDensity):
    def _fit(self, X, weights):
        covariance = np.atleast_2d(np.cov(X.T, aweights=weights))
        return Normal(np.average(X, 0, weights), covariance)
