"""Density estimation for scikit-learn."""

from . import datasets, exceptions, experiments, genetics, kernels, metrics, plotting
from ._classifier import DensityClassifier
from ._deep_gp import DeepGPDensity
from ._deep_gp_classifier import DeepGPClassifier
from ._frozen import FrozenDensity
from ._histogram import HistogramDensity
from ._outlier import DensityOutlierDetector
from ._parzen import ParzenDensity
from ._selectors import PluginBandwidth, UnbiasedRiskSelector
from ._stacking import StackedDensity
from ._transformed import TransformedDensity

__version__ = "0.1.0"

__all__ = [
    "DeepGPClassifier",
    "DeepGPDensity",
    "DensityClassifier",
    "DensityOutlierDetector",
    "FrozenDensity",
    "HistogramDensity",
    "ParzenDensity",
    "PluginBandwidth",
    "StackedDensity",
    "TransformedDensity",
    "UnbiasedRiskSelector",
    "datasets",
    "exceptions",
    "experiments",
    "genetics",
    "kernels",
    "metrics",
    "plotting",
]
