import numpy as np
import pytest
from reference import LAWS
from scipy import stats

from skdensity.kernels import KERNELS, get_kernel

U = np.linspace(-30, 30, 600_001)


@pytest.fixture(params=list(LAWS))
def kernel(request):
    return get_kernel(request.param)


def test_there_are_eight():
    assert list(KERNELS) == list(LAWS)


def test_matches_scipy(kernel):
    u, law = np.linspace(-4, 4, 401), LAWS[kernel.name]
    np.testing.assert_allclose(kernel.pdf(u), law.pdf(u), atol=1e-13)
    np.testing.assert_allclose(kernel.cdf(u), law.cdf(u), atol=1e-12)


def test_integrals(kernel):
    density = kernel.pdf(U)
    close = {"abs": 1e-4}
    assert np.trapezoid(U**2 * density, U) == pytest.approx(1, abs=3e-4)
    assert kernel.roughness == pytest.approx(np.trapezoid(density**2, U), **close)
    assert kernel.characteristic(1.7) == pytest.approx(
        np.trapezoid(np.cos(1.7 * U) * density, U), **close
    )
    other = kernel.pdf((U - 0.8) / 1.5) / 1.5
    assert kernel.overlap(0.8, 1.5) == pytest.approx(
        np.trapezoid(density * other, U), **close
    )


def test_samples(kernel, rng):
    assert (
        stats.kstest(kernel.sample((20_000,), rng), LAWS[kernel.name].cdf).pvalue > 1e-3
    )


def test_unknown_name():
    with pytest.raises(ValueError, match="kernel must be one of"):
        get_kernel("linear")
