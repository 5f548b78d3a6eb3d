"""Pictures of densities, selectors and experiments, as scikit-learn Display classes.

They need matplotlib, which is imported when something is drawn.
"""

from ._contours import ContourDisplay
from ._deep_gp import LayersDisplay, PosteriorDisplay
from ._density import DensityDisplay
from ._errors import ErrorCurveDisplay
from ._pairs import PairDisplay
from ._selector import SelectorDisplay

__all__ = [
    "ContourDisplay",
    "DensityDisplay",
    "ErrorCurveDisplay",
    "LayersDisplay",
    "PairDisplay",
    "PosteriorDisplay",
    "SelectorDisplay",
]
