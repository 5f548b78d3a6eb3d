"""Every public estimator, found by inspection, with parameters that make it quick."""

from sklearn.base import BaseEstimator, DensityMixin
from sklearn.preprocessing import StandardScaler

import skdensity
from skdensity import HistogramDensity, ParzenDensity

PUBLIC = [
    item
    for item in map(vars(skdensity).get, skdensity.__all__)
    if isinstance(item, type) and issubclass(item, BaseEstimator)
]
DENSITIES = [cls for cls in PUBLIC if issubclass(cls, DensityMixin)]

_SHORT_CHAINS = {"n_chains": 2, "n_warmup": 40, "n_draws": 10, "random_state": 0}
_QUICK = {
    "DeepGPDensity": _SHORT_CHAINS,
    "DeepGPClassifier": _SHORT_CHAINS,
    "DensityClassifier": {"estimator": ParzenDensity()},
    "DensityImputer": {"estimator": ParzenDensity()},
    "DensityOutlierDetector": {"estimator": ParzenDensity(), "n_folds": 3},
    "DensityRegressor": {"estimator": ParzenDensity(), "regressor": None},
    "StackedDensity": {
        "estimators": [("parzen", ParzenDensity()), ("histogram", HistogramDensity())],
        "cv": 2,
        "random_state": 0,
    },
    "TransformedDensity": {
        "transformer": StandardScaler(),
        "estimator": ParzenDensity(),
    },
}


def quick(cls):
    return cls(**_QUICK.get(cls.__name__, {}))
