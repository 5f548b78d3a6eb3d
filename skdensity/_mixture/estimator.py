"""The parametric member of the default stack."""

from .._data.sample import Sample
from .._distributions.base import Distribution
from ..base import BaseDensity
from .average import average_mixtures


class MixtureDensity(BaseDensity):
    """An average of finite mixtures, weighted by penalised likelihood.

    Gaussian mixtures of growing size are fitted by EM from deterministic starts. With
    one feature, each component of the smaller ones may then take a skewed,
    heavy-tailed, cornered or bounded shape. It needs continuous data, ignores far
    outliers and may give them density 0: `StackedDensity` pools it with estimators that
    cover for that.
    """

    def _fit(self, sample: Sample) -> Distribution:
        return average_mixtures(sample)
