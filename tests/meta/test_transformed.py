import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from skdensity import HistogramDensity, ParzenDensity, datasets
from skdensity._meta.transformed import TransformedDensity
from skdensity.exceptions import DegenerateDataWarning

X1 = datasets.lognormal(0.7).sample(200, 0)
X2 = np.exp(0.5 * datasets.correlated_normal().sample(200, 0)) * [1, 30]


def negative_log(X):
    return -np.log(X)


TRANSFORMERS = {
    "standard": pre.StandardScaler(copy=False),
    "robust": pre.RobustScaler(),
    "minmax": pre.MinMaxScaler(),
    "pca": PCA(whiten=True),
    "yeo-johnson": pre.PowerTransformer(),
    "box-cox": pre.PowerTransformer("box-cox", standardize=False),
    "log": pre.FunctionTransformer(np.log),
    "log1p": pre.FunctionTransformer(np.log1p, np.expm1, validate=True),
    "sqrt": pre.FunctionTransformer(np.sqrt),
    "decreasing": pre.FunctionTransformer(negative_log),
    "log, pca": make_pipeline(pre.FunctionTransformer(np.log), PCA()),
}


@pytest.mark.parametrize("name", TRANSFORMERS)
@pytest.mark.parametrize(
    "estimator",
    [None, GaussianMixture(2, random_state=0), KernelDensity(bandwidth=0.4)],
)
def test_one_feature_is_a_whole_distribution(name, estimator):
    model = TransformedDensity(TRANSFORMERS[name], estimator).fit(X1)
    model = pickle.loads(pickle.dumps(model))
    q = np.array([0.01, 0.3, 0.7, 0.95])
    ends = model.ppf(q)
    assert_allclose(model.cdf(ends[:, None]), q, atol=1e-6)
    assert_allclose(model.cdf([[-1e300], [1e300]]), [0, 1], atol=1e-6)
    x = np.linspace(ends[0], ends[-1], 2001)
    assert integrate.simpson(model.pdf(x[:, None]), x=x) == pytest.approx(
        0.94, abs=1e-4
    )
    assert stats.kstest(model.cdf(model.sample(1000, 0)), "uniform").pvalue > 1e-3
    assert not np.isnan(model.score_samples([[-1e300], [-1], [0], [1e300]])).any()


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_two_features(name):
    model = TransformedDensity(TRANSFORMERS[name]).fit(X2)
    for x, y in X2[:2]:
        product = model.marginal(1).pdf([y]) * model.conditional({1: y}).pdf([x])
        assert_allclose(product, model.pdf([[x, y]]), rtol=1e-5)
    below = (model.sample(10_000, 0)[:, None] <= X2[:4]).all(axis=2).mean(axis=0)
    assert_allclose(model.cdf(X2[:4]), below, atol=0.02)


def test_a_normal_fit_of_the_logarithm_is_lognormal():
    log = pre.FunctionTransformer(np.log)
    model = TransformedDensity(log, GaussianMixture(reg_covar=0)).fit(X1)
    law = stats.lognorm(np.log(X1).std(), scale=np.exp(np.log(X1).mean()))
    x = np.array([-1, 0, 1e-200, 1e-3, 1, 50, 1e200])
    assert_allclose(model.score_samples(x[:, None]), law.logpdf(x), rtol=1e-8)
    assert_allclose(model.ppf([0, 0.2, 1]), law.ppf([0, 0.2, 1]))
    norm = integrate.quad(lambda x: law.pdf(x) ** 2, 0, np.inf)[0]
    assert model.distribution_.squared_norm() == pytest.approx(norm, rel=1e-6)


@pytest.mark.parametrize("transformer", [pre.StandardScaler(), PCA(whiten=True)])
def test_a_normal_fit_is_unchanged_by_an_affine_map(transformer):
    X = X2 * [1e3, 1] + 1e6
    model = TransformedDensity(transformer, GaussianMixture(reg_covar=0)).fit(X)
    law = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T, ddof=0))
    assert_allclose(model.score_samples(X), law.logpdf(X), rtol=1e-8)


@pytest.mark.parametrize("name", ["standard", "pca", "yeo-johnson"])
def test_weights_equal_repeats(name):
    weights, model = np.arange(200) % 3, TransformedDensity(TRANSFORMERS[name])
    weighted = model.fit(X2, sample_weight=weights).score_samples(X2)
    repeated = model.fit(X2.repeat(weights, axis=0)).score_samples(X2)
    assert_allclose(weighted, repeated, rtol=1e-7)


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (PCA(1), "2 features into 1"),
        (pre.QuantileTransformer(n_quantiles=50), "not affine"),
        (pre.MinMaxScaler(clip=True), "not affine"),
        (pre.Normalizer(), "not affine"),
        (pre.FunctionTransformer(np.square), "not strictly monotone"),
        (pre.FunctionTransformer(np.round), "not strictly monotone"),
        (pre.FunctionTransformer(lambda X: np.exp(X / X.sum(1)[:, None])), "alone"),
        (pre.FunctionTransformer(lambda X: X[:, [0, 0]]), "not invertible"),
        (pre.FunctionTransformer(lambda X: np.log(X - 1)), "NaN or infinity"),
        (pre.StandardScaler, "an instance"),
    ],
)
def test_other_transformers_are_refused(transformer, message):
    with pytest.raises(ValueError, match=message):
        TransformedDensity(transformer).fit(X2)


def test_mass_is_kept_when_a_rotation_follows_a_bounded_step():
    transformer = make_pipeline(pre.FunctionTransformer(np.sqrt), PCA())
    X = np.random.default_rng(0).uniform(size=(200, 2)) ** 2
    model = TransformedDensity(transformer).fit(X)
    roots = np.mgrid[0.01:2:0.02, 0.01:2:0.02].reshape(2, -1).T
    mass = model.pdf(roots**2) @ (4 * roots.prod(axis=1)) * 0.02**2
    assert mass == pytest.approx(1, abs=1e-3)


def test_a_rotated_histogram_has_a_numerical_marginal():
    density = TransformedDensity(PCA(), HistogramDensity()).fit(X2)
    edges = np.linspace(*density.marginal(0).ppf([0.05, 0.95]), 6)
    x = np.linspace(edges[:-1], edges[1:], 50)
    masses = np.trapezoid(
        density.marginal(0).pdf(x.ravel()).reshape(x.shape), x, axis=0
    )
    counts = np.histogram(density.sample(100_000, 0)[:, 0], edges)[0]
    assert_allclose(masses, counts / 100_000, atol=0.006)


@pytest.mark.filterwarnings("ignore::skdensity.exceptions.DegenerateDataWarning")
def test_check_estimator():
    check_estimator(
        TransformedDensity(pre.StandardScaler(), ParzenDensity()), on_skip=None
    )


@pytest.mark.parametrize("X", [X1 * 1e200, np.r_[X1, [[1e37]]]], ids=["huge", "filled"])
def test_the_default_transformer_changes_nothing(X):
    expected = ParzenDensity().fit(X).score_samples(X[:9])
    assert_allclose(TransformedDensity().fit(X).score_samples(X[:9]), expected)


@pytest.mark.parametrize(
    ("transformer", "X", "message"),
    [
        (pre.StandardScaler(), np.r_[X1, [[1e18]]], "RobustScaler"),
        (pre.FunctionTransformer(np.sqrt), np.r_[X1, [[0]]], "infinite slope"),
        (make_column_transformer((pre.PowerTransformer(), ["a"])), X1, "only some"),
    ],
)
def test_refusals_name_the_mend(transformer, X, message):
    with pytest.raises(ValueError, match=message):
        TransformedDensity(transformer).fit(X)


def test_the_inner_estimator_is_explained():
    X = pd.DataFrame({"a": X1[:, 0], "flat": 2 * X1[:, 0]})
    with pytest.warns(
        DegenerateDataWarning, match="'flat', after the transformer"
    ) as caught:
        TransformedDensity().fit(X)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(ValueError, match="transformed units"):
        TransformedDensity(None, ParzenDensity(bounds=(0, None))).fit(X1)
    scaled = make_pipeline(pre.MinMaxScaler(), ParzenDensity())
    with pytest.raises(ValueError, match="Pipeline that transforms"):
        TransformedDensity(None, scaled).fit(X1)


def test_a_rotation_of_collinear_columns_warns():
    with pytest.warns(DegenerateDataWarning, match="rounding noise"):
        TransformedDensity(PCA(), ParzenDensity(bandwidth=1)).fit(X1 * [1, 3])


@pytest.mark.parametrize(("name", "value"), [("log", 0), ("standard", 1e200)])
def test_no_conditional_where_the_density_is_zero(name, value):
    model = TransformedDensity(TRANSFORMERS[name], GaussianMixture()).fit(X2)
    with pytest.raises(ValueError, match="Cannot condition"):
        model.conditional({0: value})


def test_the_marginal_of_rotated_kernels_needs_no_matrix_for_each_row():
    X = np.random.default_rng(0).normal(size=(2000, 40))
    model = TransformedDensity(PCA(), ParzenDensity(bandwidth=0.5)).fit(X)
    tracemalloc.start()
    density = model.marginal(3).pdf([0.2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(density, stats.norm(X[:, 3], 0.5).pdf(0.2).mean())
    assert peak < 10 * X.nbytes
