"""Known densities, to draw samples from and to measure errors against; and a real table.

Each density is a :class:`~skdensity.FrozenDensity`, with the evaluation methods of a
fitted estimator: ``pdf``, ``score_samples``, ``cdf``, ``ppf``, ``sample``, ``marginal``,
``conditional`` and ``hdr_level``.
"""

from ._builders import from_scipy, mixture, normal_mixture
from ._multivariate import banana, blobs, correlated_normal, ridge, ring
from ._penguins import load_penguins
from ._univariate import (
    beta,
    exponential,
    irregular_suite,
    lognormal,
    marron_wand,
    normal_uniform,
    standard_suite,
    student_t,
)

__all__ = [
    "banana",
    "beta",
    "blobs",
    "correlated_normal",
    "exponential",
    "from_scipy",
    "irregular_suite",
    "load_penguins",
    "lognormal",
    "marron_wand",
    "mixture",
    "normal_mixture",
    "normal_uniform",
    "ridge",
    "ring",
    "standard_suite",
    "student_t",
]
