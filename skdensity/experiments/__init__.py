"""Compare density estimators across known densities and sample sizes, in parallel.

Tables are dicts of equally long arrays, like ``cv_results_``; ``pandas.DataFrame``
takes them as they are.
"""

from ._compare import compare
from ._tables import convergence_rates, summarize

__all__ = ["compare", "convergence_rates", "summarize"]
