"""Seven changes of a column that should leave its default estimate where it is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skdensity import HistogramDensity, ParzenDensity

#: The total variation from which an estimate has moved; bin edges shift more easily.
MOVED = {ParzenDensity: 0.05, HistogramDensity: 0.15}
LAWS = [
    stats.norm(),
    stats.gamma(2),
    stats.lognorm(0.7),
    stats.t(4),
    stats.beta(0.8, 2),
]


@st.composite
def columns(draw):
    """Rounded, and perhaps heaped or with exact zeros, in any units."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    law, n = draw(st.sampled_from(LAWS)), draw(st.sampled_from([400, 1000, 4000]))
    x = law.rvs(n, random_state=rng) / law.std() * draw(st.sampled_from([4, 12, 100]))
    heaped = rng.random(n) < draw(st.sampled_from([0, 0.3]))
    x = np.where(heaped, 5 * (x / 5).round(), x.round())
    x[rng.random(n) < draw(st.sampled_from([0, 0, 0.5]))] = x.min() - 3
    return x * draw(st.sampled_from([1, 0.1, 2.54, 1e6]))


def gap(x):
    return np.median(np.diff(np.unique(x)))


def as_counts(x):
    values, counts = np.unique(x, return_counts=True)
    return values, counts * (1 + 1e-13)


CHANGES = {
    "float noise": lambda x: (
        x + 1e-7 * x.std() * np.random.default_rng(0).normal(size=len(x)),
        None,
    ),
    "negated": lambda x: (-x, None),
    "every row twice": lambda x: (np.r_[x, x], None),
    "one sentinel": lambda x: (np.r_[x, x.min() - 1e6 * x.std()], None),
    "a few off the lattice": lambda x: (
        x + 0.3 * gap(x) * (np.arange(len(x)) <= len(x) // 500),
        None,
    ),
    "one row fewer": lambda x: (x[1:], None),
    "counts with float noise": as_counts,
}


@pytest.mark.parametrize("make", MOVED)
@pytest.mark.parametrize("change", CHANGES)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(x=columns())
def test_the_estimate_stays(make, change, x):
    low, high = np.quantile(x, [0.01, 0.99]) + np.array([-2, 2]) * gap(x)
    step = (high - low) / 2000
    grid = (low + step * (np.arange(2000) + 0.318))[:, None]
    values, weights = CHANGES[change](x)
    before = make().fit(x[:, None]).pdf(grid)
    after = make().fit(values[:, None], sample_weight=weights)
    moved = np.abs(after.pdf(-grid if change == "negated" else grid) - before)
    assert moved.sum() * step / 2 < MOVED[make]


def test_strays_are_no_neighbours_of_a_heap():
    counts = [87, 47, 132, 121, 105, 264, 38, 46, 24, 21, 58, 10, 6, 7, 8, 8, 3, 3, 1]
    X = np.arange(19.0).repeat(counts)[:, None]
    before = ParzenDensity().fit(X).bandwidth_
    X[[400, 401, 760]] += 0.3
    assert ParzenDensity().fit(X).bandwidth_ == pytest.approx(before, rel=0.05)
