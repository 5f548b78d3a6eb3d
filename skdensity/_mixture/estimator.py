"""The parametric member of the default stack."""

from .._data.table import Table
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

    Examples
    --------
    >>> MixtureDensity().fit([[0.0], [1.0], [3.0]]).n_features_in_
    1
    """

    def _fit_continuous(self, table: Table) -> Distribution:
        return average_mixtures(table.sample)
