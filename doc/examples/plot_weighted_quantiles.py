"""
A weighted, bounded variable
============================

A survey reached the young more often than the old. Weights undo that, and the bounds
keep the mass within the ages surveyed.
"""

import matplotlib.pyplot as plt
import numpy as np

from skdensity import ParzenDensity
from skdensity.plotting import DensityDisplay

rng = np.random.default_rng(0)
population = 18 + 72 * rng.beta(1.1, 1.8, 8000)
response_rate = 0.8 - 0.008 * population
answered = rng.random(8000) < response_rate
ages, weights = population[answered, None], 1 / response_rate[answered]

_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
print("population", np.quantile(population, [0.25, 0.5, 0.75]).round(1))
for name, w in ("unweighted", None), ("weighted", weights):
    density = ParzenDensity(bounds=(18, 90)).fit(ages, sample_weight=w)
    print(name, density.ppf([0.25, 0.5, 0.75]).round(1))
    DensityDisplay.from_estimator(density, name=name, ax=ax)
ax.set(xlabel="age")
