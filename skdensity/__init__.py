"""Density estimation for scikit-learn."""

from . import datasets, exceptions, kernels, metrics
from ._classifier import DensityClassifier
from ._frozen import FrozenDensity
from ._histogram import HistogramDensity
from ._outlier import DensityOutlierDetector
from ._parzen import ParzenDensity
from ._selectors import PluginBandwidth, UnbiasedRiskSelector

__version__ = "0.1.0"

__all__ = [
    "DensityClassifier",
    "DensityOutlierDetector",
    "FrozenDensity",
    "HistogramDensity",
    "ParzenDensity",
    "PluginBandwidth",
    "UnbiasedRiskSelector",
    "datasets",
    "exceptions",
    "kernels",
    "metrics",
]
