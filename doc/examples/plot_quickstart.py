"""
Quick start
===========

Fit a histogram and a kernel estimate to the wine data that scikit-learn bundles, with
no bandwidth to choose. The picture is saved as ``quickstart.png``.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    UnbiasedRiskSelector,
)
from skdensity.plotting import ContourDisplay, DensityDisplay

wine = load_wine().data
flavanoids, pair = wine[:, [6]], wine[:, [6, 9]]
models = {
    "Histogram": make_pipeline(UnbiasedRiskSelector(), HistogramDensity()),
    "Parzen": make_pipeline(PluginBandwidth(), ParzenDensity(bounds=(0, None))),
}

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
folds = KFold(5, shuffle=True, random_state=0)
for name, model in models.items():
    density = model.fit(flavanoids)[-1]
    score = cross_val_score(model, flavanoids, cv=folds).mean()
    print(
        f"{name}: bandwidth {density.bandwidth_[0]:.3f}, held-out log density {score:.3f}"
    )
    level = 0.95 if name == "Parzen" else None
    DensityDisplay.from_estimator(density, flavanoids, level=level, name=name, ax=left)
left.set(xlabel="flavanoids")

joint = ParzenDensity().fit(pair)
print(f"Two features: bandwidths {joint.bandwidth_.round(3)}")
ContourDisplay.from_estimator(joint, pair, ax=right)
right.set(xlabel="flavanoids", ylabel="colour intensity")

figure.savefig("quickstart.png", dpi=100)
print("Saved quickstart.png")
