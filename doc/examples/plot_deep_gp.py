"""
The deep Gaussian process
=========================

Its hidden layer stretches the space under the sharp peak, so that one smooth process
fits both the peak and the tail.
"""

import matplotlib.pyplot as plt

from skdensity import DeepGPDensity, ParzenDensity, datasets
from skdensity.metrics import integrated_squared_error
from skdensity.plotting import DensityDisplay, LayersDisplay, PosteriorDisplay

truth = datasets.marron_wand(3)
X = truth.sample(1000, random_state=0)
deep, parzen = DeepGPDensity(random_state=0).fit(X), ParzenDensity().fit(X)
for model in deep, parzen:
    print(
        f"{type(model).__name__}: squared error {integrated_squared_error(model, truth):.4f}"
    )

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
DensityDisplay.from_estimator(truth, name="truth", color="0.5", ax=left)
DensityDisplay.from_estimator(
    parzen, level=None, name="Parzen", color="C1", lw=1, ax=left
)
DensityDisplay.from_estimator(deep, name="deep GP", color="C0", ax=left)
PosteriorDisplay.from_estimator(deep, X, ax=right)

# %%
# The layers that it learned.
LayersDisplay.from_estimator(deep)
