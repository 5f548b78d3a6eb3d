"""What `conditional` accepts as the given values."""

import numpy as np
import pandas as pd
import pytest

from skdensity import HistogramDensity, MixtureDensity, ParzenDensity


@pytest.fixture(
    scope="module", params=[HistogramDensity, MixtureDensity, ParzenDensity]
)
def density(request):
    rng = np.random.default_rng(0)
    meal = rng.choice(["none", "half", "full"], 300)
    nights = rng.normal(5, 1, 300)
    price = 3 * (meal == "full") + nights + rng.normal(size=300)
    frame = pd.DataFrame({"meal": meal, "nights": nights, "price": price})
    return request.param().fit(frame)


def test_a_mistyped_label_is_an_error(density):
    with pytest.raises(
        ValueError, match=r"'Full' in .*meal.*\['full', 'half', 'none'\]"
    ):
        density.conditional({"meal": "Full"})


def test_a_series_is_a_dict(density):
    given = {"nights": 5.0, "meal": "full"}
    found, expected = (density.conditional(g) for g in (pd.Series(given), given))
    assert found.ppf(0.3) == expected.ppf(0.3)


def test_a_missing_value_is_integrated_out(density):
    found = density.conditional({"nights": None, "meal": "full"})
    expected = density.conditional({"meal": "full"}).marginal("price")
    assert found.ppf(0.3) == pytest.approx(expected.ppf(0.3))
    unconditional = density.conditional({"nights": np.nan, "meal": None})
    assert unconditional.ppf(0.3) == pytest.approx(density.marginal("price").ppf(0.3))
