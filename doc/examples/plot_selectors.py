"""
How the bandwidth is chosen
===========================

A rule of thumb flattens the claws that the default keeps. The unbiased risk has a curve
to inspect, and the iteration of Troudi, Saoudi and Alimi has a path.
"""

import matplotlib.pyplot as plt

from skdensity import ParzenDensity, PluginBandwidth, UnbiasedRiskSelector, datasets
from skdensity.plotting import DensityDisplay, SelectorDisplay

claw = datasets.marron_wand(10)
X = claw.sample(3000, random_state=0)

_, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
DensityDisplay.from_estimator(claw, name="truth", color="0.6", ax=axes[0])
for method in "scott", "auto":
    density = ParzenDensity(bandwidth=method).fit(X)
    DensityDisplay.from_estimator(density, level=None, name=method, ax=axes[0])
SelectorDisplay.from_estimator(UnbiasedRiskSelector().fit(X), ax=axes[1])
SelectorDisplay.from_estimator(PluginBandwidth(method="iterative").fit(X), ax=axes[2])
