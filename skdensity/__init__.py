"""Density estimation for scikit-learn."""

from . import (
    base,
    datasets,
    exceptions,
    experiments,
    genetics,
    kernels,
    metrics,
    plotting,
    testing,
)
from ._bandwidth.selectors import PluginBandwidth, UnbiasedRiskSelector
from ._core.frozen import FrozenDensity
from ._deep_gp.classifier import DeepGPClassifier
from ._deep_gp.estimator import DeepGPDensity
from ._histogram.estimator import HistogramDensity
from ._meta.classifier import DensityClassifier
from ._meta.imputer import DensityImputer
from ._meta.outliers import DensityOutlierDetector
from ._meta.regression.estimator import DensityRegressor
from ._meta.regression.laws import PredictedDistribution
from ._meta.stacking import StackedDensity
from ._meta.transformed import TransformedDensity
from ._mixture.estimator import MixtureDensity
from ._parzen.estimator import ParzenDensity

__version__ = "0.2.0"

__all__ = [
    "DeepGPClassifier",
    "DeepGPDensity",
    "DensityClassifier",
    "DensityImputer",
    "DensityOutlierDetector",
    "DensityRegressor",
    "FrozenDensity",
    "HistogramDensity",
    "MixtureDensity",
    "ParzenDensity",
    "PluginBandwidth",
    "PredictedDistribution",
    "StackedDensity",
    "TransformedDensity",
    "UnbiasedRiskSelector",
    "base",
    "datasets",
    "exceptions",
    "experiments",
    "genetics",
    "kernels",
    "metrics",
    "plotting",
    "testing",
]
