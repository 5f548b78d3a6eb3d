"""Distances between densities, dependence, a two-sample test, and scorers.

The distances take any fitted estimator with ``score_samples``. With one continuous
feature they are integrated adaptively, to about six digits, between points that resolve
both densities. Labels and levels are summed over, and a continuum beside them has about
four digits. With more features they are means over 65,536 seeded draws from both
densities, with a relative error of about 1%.
"""

from ._distances import (
    hellinger_distance,
    integrated_squared_error,
    kl_divergence,
    l1_distance,
)
from ._information import mutual_information
from ._scorers import crps_scorer, l2_scorer, log_likelihood_scorer
from ._two_sample import TwoSampleResult, two_sample_test

__all__ = [
    "TwoSampleResult",
    "crps_scorer",
    "hellinger_distance",
    "integrated_squared_error",
    "kl_divergence",
    "l1_distance",
    "l2_scorer",
    "log_likelihood_scorer",
    "mutual_information",
    "two_sample_test",
]
