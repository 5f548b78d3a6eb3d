import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skdensity._distributions.dominance import count_dominated


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 2500), st.integers(0, 200), st.integers(1, 20), st.integers(0, 3))
def test_counts_are_those_of_comparing_every_pair(n, m, d, decimals):
    rng = np.random.default_rng(n)
    points, X = (
        (rng.normal(size=(size, d)) + 2 * rng.normal(size=(size, 1))).round(decimals)
        for size in (n, m)
    )
    X[::7, -1], X[::31, 0] = np.inf, -np.inf
    expected = (points <= X[:, None]).all(axis=2).sum(axis=1)
    np.testing.assert_array_equal(count_dominated(points, X), expected)
