from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge

import stoker
from stoker import Context
from stoker.declare.catalog import installed
from stoker.families import gaussian_process, likelihood
from stoker.families.ridge import RobustRidge, ridge_path, signed_ridge
from stoker.families.trees import BoostedTrees, as_form
from stoker.runtime.forms import similarity, squared_distances
from stoker.runtime.steps import apply_steps

ROLES = ["composition"] * 3 + ["operator"] * 2


@pytest.fixture
def problem(studies):
    frame = studies(groups=8, runs=6, offset=1.0)
    groups = np.repeat(np.arange(8), 6)
    return frame.iloc[:, :5].to_numpy(), frame["y"].to_numpy(), Context(np.arange(48), groups // 2, roles=ROLES)


def test_the_matern_kernel_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(9, 3))
    np.testing.assert_allclose(similarity(squared_distances(x, x), "matern32"), Matern(np.sqrt(3), nu=1.5)(x))


@pytest.mark.parametrize("kernel", ["rough", "matern32", "rbf"])
def test_the_likelihood_is_the_normal_density_and_has_its_gradient(problem, kernel):
    x, y, context = problem
    rows = likelihood.Rows(x.round(1), np.repeat(np.arange(8), 6), context.groups)
    posterior = likelihood.Likelihood(rows, y, np.arange(5) > 2, freedom=1.0, shape=kernel)
    covariance = posterior.covariance(posterior.prior)
    matrix = covariance.between(rows, rows) + covariance.variances[likelihood.NOISE] * np.eye(48)
    density = multivariate_normal(cov=matrix).logpdf(y)
    assert posterior(posterior.prior)[0] + 24 * np.log(2 * np.pi) == pytest.approx(-density)

    theta = posterior.prior + np.random.default_rng(0).normal(0, 0.5, len(posterior.prior))
    posterior.noise_factors = np.linspace(1, 3, 48)
    np.testing.assert_allclose(posterior(theta)[1], approx_fprime(theta, lambda t: posterior(t)[0], 1e-6), atol=2e-3)


def test_the_gaussian_processs_form_is_its_posterior_mean(problem):
    x, y, context = problem
    fitted = gaussian_process.GaussianProcess(tolerance=1e6, random_state=0).fit(x, y, context)
    z = apply_steps(gaussian_process.tame(x, ROLES), x)
    rows = likelihood.Rows(z, np.repeat(np.arange(8), 6), context.groups)
    matrix = fitted.covariance_.between(rows, rows)
    noisy = matrix + fitted.covariance_.variances[likelihood.NOISE] * np.eye(48)
    np.testing.assert_allclose(fitted.predict(x), y.mean() + matrix @ np.linalg.solve(noisy, y - y.mean()), atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skew_fits_the_logarithm_of_the_distance_to_an_asymptote(problem, sign):
    x, y, context = problem
    logarithm = 1.5 * (y - y.min()) / np.ptp(y)
    straight = gaussian_process.GaussianProcess(random_state=0).fit(x, logarithm, context)
    skewed = gaussian_process.GaussianProcess(skew=1.5 * sign, random_state=0)
    skewed.fit(x, 100 + sign * np.exp(logarithm), context)
    np.testing.assert_allclose(skewed.predict(x + 0.1), 100 + sign * np.exp(straight.predict(x + 0.1)), atol=1e-5)


def test_a_plain_trial_sees_no_features_and_no_transformed_target():
    full = installed().process("torrefaction")
    bare = replace(full, features={}, targets=[replace(each, log=False, baseline="") for each in full.targets])
    data = full.example(30, 0)

    def predictions(process, **options):
        options |= {"targets": "fuel_ratio", "families": "ridge", "trials": 1, "register": False, "workers": 1}
        return stoker.train(process, data, **options).model.predict(data)["fuel_ratio"]

    np.testing.assert_allclose(predictions(full, space={"ridge": {"plain": True}}), expected := predictions(bare))
    assert not np.allclose(predictions(full), expected)


def test_a_large_table_is_approximated_and_says_so(problem, monkeypatch):
    x, y, context = problem
    y = y + 10 * y.std() * (np.arange(48) == 7)  # A mistyped value must count as little as in the exact fit.
    exact = gaussian_process.GaussianProcess(random_state=0).fit(x, y, context)
    monkeypatch.setattr(gaussian_process, "EXACT_ROWS", 10)
    monkeypatch.setattr(gaussian_process, "SUPPORT_ROWS", 44)
    approximate = gaussian_process.GaussianProcess(random_state=0).fit(x, y, context)
    assert np.abs(approximate.predict(x) - exact.predict(x)).mean() < 0.05 * y.std()
    assert "approximated" in approximate.describe()["note"]


@pytest.mark.parametrize("shape", [(30, 4), (8, 20)])
def test_the_ridge_path_is_scikit_learns(shape):
    random = np.random.default_rng(0)
    x, y, weights = random.normal(size=shape), random.normal(size=shape[0]), random.uniform(0.1, 1, shape[0])
    slopes, intercepts = ridge_path(x, y, weights, np.array([0.3]))
    oracle = Ridge(0.3 * weights.sum()).fit(x, y, weights)
    np.testing.assert_allclose([*slopes[:, 0], intercepts[0]], [*oracle.coef_, oracle.intercept_])


def test_the_signed_ridge_is_scikit_learns():
    random = np.random.default_rng(0)
    x, y, weights = random.normal(size=(30, 6)), random.normal(size=30), random.uniform(0.1, 1, 30)
    signs = np.array([1, -1, 1, 1, -1, 1])
    slopes, intercept = signed_ridge(x, y, weights, 0.3, signs)
    oracle = Ridge(0.3 * weights.sum(), positive=True, tol=1e-12).fit(x * signs, y, weights)
    assert 0 < np.count_nonzero(slopes) < 6
    np.testing.assert_allclose([*slopes * signs, intercept], [*oracle.coef_, oracle.intercept_], atol=1e-6)


def test_the_ridge_shrugs_off_a_mistyped_value():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 2))
    y = x @ [2.0, -1.0] + random.normal(0, 0.1, 60)
    y[0] += 100
    assert np.abs(RobustRidge().fit(x, y).predict(x) - x @ [2.0, -1.0]).mean() < 0.15


def test_stored_trees_predict_as_scikit_learns(problem):
    x, y, _ = problem
    forest = RandomForestRegressor(7, random_state=0).fit(x, y)
    rows = np.vstack([x, x + np.random.default_rng(0).normal(0, 0.3, x.shape)])
    form = as_form([tree.tree_ for tree in forest], 1 / 7, 0.0)
    np.testing.assert_allclose(form.predict(rows)[:, 0], forest.predict(rows))


def test_an_outliers_extra_noise_comes_from_leaving_it_out():
    random = np.random.default_rng(0)
    points, y = random.normal(size=(12, 2)), random.normal(size=12) + 9 * np.eye(12)[0]
    matrix = Matern(nu=1.5)(points) + 0.1 * np.eye(12)
    weights = np.linalg.solve(matrix[1:, 1:], matrix[1:, 0])
    miss, variance = y[0] - weights @ y[1:], matrix[0, 0] - weights @ matrix[1:, 0]
    assert gaussian_process._excess_noise(matrix, y, 3.0)[0] == pytest.approx((miss / 3) ** 2 - variance)


@pytest.mark.parametrize(("noise", "precision"), [(0.01, np.float32), (1e-6, np.float64)])
def test_many_noisy_rows_are_solved_in_single_precision_to_the_same_result(noise, precision, monkeypatch):
    random = np.random.default_rng(0)
    rows = likelihood.Rows(z := random.normal(size=(150, 3)), np.arange(150) // 10, np.arange(150) // 30)
    posterior = likelihood.Likelihood(rows, y := np.sin(z).sum(axis=1), np.arange(3) > 0, freedom=1.0)
    theta = posterior.prior.copy()
    theta[likelihood.NOISE] = np.log(noise)
    covariance = posterior.covariance(theta)
    assert covariance.with_noise(rows).dtype == precision
    matrix = covariance.between(rows, rows)
    exact = np.linalg.solve(matrix + covariance.variances[likelihood.NOISE] * np.eye(150), y)
    weights = gaussian_process._solve(covariance, rows, y, np.ones(150))
    np.testing.assert_allclose(matrix @ weights, matrix @ exact, atol=1e-4)
    found = np.append(*posterior(theta))
    monkeypatch.setattr(likelihood, "_SINGLE_ROWS", 150)
    np.testing.assert_allclose(found, np.append(*posterior(theta)), atol=5e-3)


def test_boosting_stops_when_nothing_is_left_to_learn():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3))
    assert len(BoostedTrees(random_state=0).fit(x, random.normal(size=300)).form_.roots) == 80
    few = BoostedTrees(random_state=0).fit(x[:30], x[:30, 0])
    assert len(few.form_.roots) < 150 and np.std(few.predict(x[:30]) - x[:30, 0]) < 0.01 * x[:30, 0].std()
    assert len(BoostedTrees(learning_rate=0.005, random_state=0).fit(x, x[:, 0]).form_.roots) == 250
