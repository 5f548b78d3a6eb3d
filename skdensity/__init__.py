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
from ._meta.outliers import DensityOutlierDetector
from ._meta.stacking import StackedDensity
from ._meta.transformed import TransformedDensity
from ._mixture.estimator import MixtureDensity
from ._parzen.estimator import ParzenDensity

__version__ = "0.1.0"

__all__ = [
    "DeepGPClassifier",
    "DeepGPDensity",
    "DensityClassifier",
    "DensityOutlierDetector",
    "FrozenDensity",
    "HistogramDensity",
    "MixtureDensity",
    "ParzenDensity",
    "PluginBandwidth",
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
