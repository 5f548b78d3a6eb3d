"""
Error against sample size
=========================

Every estimator sees the same samples. Pass ``n_jobs`` to spread the fits over cores, or
over a cluster.
"""

from skdensity import HistogramDensity, ParzenDensity, datasets
from skdensity.experiments import compare
from skdensity.plotting import ErrorCurveDisplay

results = compare(
    {
        "histogram": HistogramDensity(),
        "Parzen": ParzenDensity(),
        "Parzen, Scott": ParzenDensity(bandwidth="scott"),
    },
    {"bimodal": datasets.marron_wand(6), "claw": datasets.marron_wand(10)},
    [300, 1000, 3000, 10_000, 30_000],
    n_repeats=8,
    random_state=0,
)
ErrorCurveDisplay.from_results(results)
