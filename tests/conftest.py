import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
threadpool_limits(1)  # the arrays are small, and the tests may run side by side


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def z():
    return np.random.default_rng(0).normal(size=(500, 1))
