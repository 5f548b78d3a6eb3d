from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skdensity import MixtureDensity
from skdensity._mixture.links import Link, find_pairs
from skdensity._mixture.member import Member, Query
from skdensity._mixture.students import DEGREES, Students, normalise
from skdensity._mixture.warps import Warp

STARTS = np.array([0, 2, 5, 7])
STATES = np.array([*product(range(2), range(3), range(2))])


@pytest.mark.parametrize("shifting", [False, True])
@pytest.mark.parametrize("hidden", [[], [0], [1], [0, 1], [1, 2]])
@pytest.mark.parametrize("n_rows", [1, 200])
def test_scores_and_draws_follow_the_formula(shifting, hidden, n_rows, rng):
    weights, means = np.array([0.3, 0.7]), rng.normal(size=(2, 1))
    rates, table = normalise(rng.random((2, 7)), STARTS), rng.dirichlet([1, 1], 3)
    shifts = np.zeros((7, 1))
    shifts[2:5] = shifting * rng.normal(size=(3, 1))
    mixture = Students.pack(weights, means, np.ones((2, 1, 1)), rates, STARTS, shifts)
    mixture.links = [Link(1, 0, table)]
    member = Member(Warp([np.array([[0.0, 1, 2], [0, 1, 2]])]), mixture)

    slots, (child, parent, _) = STATES + STARTS[:3], STATES.T
    priors = weights[:, None] * rates[:, slots[:, 1:]].prod(axis=2)
    heights = stats.t.pdf(0.4 - shifts[slots[:, 1], 0] - means, DEGREES)
    joint = (priors * heights).sum(axis=0) * table[parent, child]
    row = slots[7].copy()
    row[hidden] = -1
    joint *= ((slots == row) | (row < 0)).all(axis=1)

    query = Query(np.tile(row, (n_rows, 1)), np.full((n_rows, 1), 0.4), np.zeros(1))
    assert_allclose(member.log_pdf(query), np.log(joint.sum()), atol=1e-5)
    drawn = member.draw(query, np.zeros(20_000, int), rng)[0]
    shares = (drawn[:, None] == slots).all(axis=2).mean(axis=0)
    assert_allclose(shares, joint / joint.sum(), atol=0.015)


def test_only_dependent_columns_are_paired(rng):
    town, other = rng.integers(30, size=(2, 300))
    slots, starts = np.c_[town // 10, 3 + other, 33 + town], np.array([0, 3, 33, 63])
    (pair,) = find_pairs(slots, np.ones(300), starts, None)
    assert (pair.parent, pair.child) == (2, 0)
    assert pair.prior < 0.1
    assert find_pairs(slots, np.ones(300), starts, 0)[0].parent == 0


def test_draws_keep_to_a_label_that_another_fixes(rng):
    town = rng.integers(40, size=600)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=[*"xyz"]).assign(
        town=town.astype(str), region=(town % 8).astype(str)
    )
    draws = MixtureDensity().fit(frame).sample(2000, random_state=0)
    assert np.mean(draws.town.astype(int) % 8 == draws.region.astype(int)) > 0.98
