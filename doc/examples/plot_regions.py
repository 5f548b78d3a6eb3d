"""
Regions and conditionals
========================

Highest-density regions of two features, and the law of one given the other.
"""

import matplotlib.pyplot as plt

from skdensity import ParzenDensity, datasets
from skdensity.plotting import ContourDisplay, DensityDisplay

X = datasets.ring().sample(3000, random_state=0)
density = ParzenDensity().fit(X)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
ContourDisplay.from_estimator(density, ax=left)
for color, value in zip(["C1", "C2"], density.marginal(0).ppf([0.1, 0.5]), strict=True):
    left.axvline(value, color=color)
    given = density.conditional({0: value})
    DensityDisplay.from_estimator(
        given, name=f"x0 = {value:.2f}", color=color, ax=right
    )
right.set(xlabel="x1")
