"""Density estimation for scikit-learn."""

from ._frozen import FrozenDensity
from ._histogram import HistogramDensity
from ._parzen import ParzenDensity
from ._selectors import PluginBandwidth, UnbiasedRiskSelector

__version__ = "0.1.0"

__all__ = ["FrozenDensity", "HistogramDensity", "ParzenDensity", "PluginBandwidth", "UnbiasedRiskSelector"]
