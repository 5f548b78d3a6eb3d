"""
Rounding, outliers, bounds and angles
=====================================

Four kinds of data that trip up a plain kernel estimate, here scipy's.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from skdensity import ParzenDensity

rng = np.random.default_rng(0)
normal, circle = rng.normal(size=20_000), (0, 2 * np.pi)
cases = {
    "Rounded": (normal.round(), stats.norm(), (-4, 4), {}),
    "One sentinel": (np.r_[normal, -9999], stats.norm(), (-4, 4), {}),
    "Bounded": (
        rng.exponential(size=2000),
        stats.expon(),
        (-0.5, 4),
        {"bounds": (0, None)},
    ),
    "Angles": (
        rng.vonmises(0, 4, 2000) % circle[1],
        stats.vonmises(4),
        circle,
        {"bounds": circle, "periodic": True},
    ),
}

_, axes = plt.subplots(1, 4, figsize=(13, 3.2), layout="constrained")
for ax, (title, (x, truth, limits, options)) in zip(axes, cases.items(), strict=True):
    grid = np.linspace(*limits, 500)
    ax.fill_between(grid, truth.pdf(grid), color="0.88", label="truth")
    ax.plot(grid, stats.gaussian_kde(x)(grid), "C1", lw=1, label="gaussian_kde")
    ax.plot(
        grid,
        ParzenDensity(**options).fit(x[:, None]).pdf(grid[:, None]),
        "C0",
        label="ParzenDensity",
    )
    ax.set(title=title, ylim=(0, None))
axes[-1].legend(frameon=False)
