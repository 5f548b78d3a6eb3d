"""The other tools, each as a function from training rows and queries to log densities."""

import subprocess
import tempfile

import arviz
import boost_histogram
import mlpack
import numpy as np
import torch
from KDEpy import FFTKDE
from scipy import interpolate, ndimage, stats
from sklearn.neighbors import KernelDensity


def _log(density):
    with np.errstate(divide="ignore"):
        return np.log(density)


def kdepy_line(X, Q):
    grid, density = FFTKDE(bw="ISJ").fit(X[:, 0]).evaluate(1024)
    return _log(np.interp(Q[:, 0], grid, density))


def kdepy_line_bandwidth(X):
    return FFTKDE(bw="ISJ").fit(X[:, 0]).bw


def kdepy_curve(x):
    return FFTKDE(bw="ISJ").fit(x).evaluate(1000)


def arviz_curve(x):
    return arviz.kde(x, grid_len=1000)


def boost_counts(x, bins):
    axis = boost_histogram.axis.Regular(bins, x.min(), x.max())
    return boost_histogram.Histogram(axis).fill(x)


def torch_kde(X, Q, h):
    """Every pair, by matrix products in double precision."""
    torch.set_num_threads(1)
    X, Q = torch.from_numpy(X / h), torch.from_numpy(Q / h)
    norms = -0.5 * (X * X).sum(1)
    sums = [torch.addmm(norms, part, X.T).logsumexp(1) for part in Q.split(64)]
    constant = np.log(len(X)) + X.shape[1] * np.log(np.sqrt(2 * np.pi) * h)
    return (torch.cat(sums) - 0.5 * (Q * Q).sum(1)).numpy() - constant


def kdepy_plane(X, Q, h, interpolation):
    grid, density = FFTKDE(bw=h).fit(X).evaluate(512)
    density = density.reshape(512, 512)
    if interpolation == "interpn":
        axes = grid[::512, 0], grid[:512, 1]
        return _log(
            interpolate.interpn(axes, density, Q, bounds_error=False, fill_value=0)
        )
    position = (Q - grid[0]) / (grid[-1] - grid[0]) * 511
    return _log(ndimage.map_coordinates(density, position.T, order=1))


def scipy_kde(X, Q):
    return _log(stats.gaussian_kde(X.T)(Q.T))


def scikit_learn(X, Q, h, kernel="gaussian"):
    radius = h * np.sqrt(5) if kernel == "epanechnikov" else h
    return (
        KernelDensity(bandwidth=radius, kernel=kernel, rtol=1e-6)
        .fit(X)
        .score_samples(Q)
    )


def mlpack_kde(X, Q, h):
    found = mlpack.kde(
        reference=X, query=Q, bandwidth=h, rel_error=1e-6, copy_all_inputs=True
    )
    return _log(found["predictions"])


def numpy_histogram(X, Q, bins):
    return stats.rv_histogram(np.histogram(X[:, 0], bins), density=False).logpdf(
        Q[:, 0]
    )


def hpi_seconds(X):
    """Best of three runs of R's ks::Hpi, timed inside R."""
    script = (
        "x <- as.matrix(read.table(commandArgs(TRUE))); library(ks);"
        "cat(min(replicate(3, system.time(Hpi(x))[[3]])))"
    )
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, X)
        return float(subprocess.check_output(["Rscript", "-e", script, file.name]))
