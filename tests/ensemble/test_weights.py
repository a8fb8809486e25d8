import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from stoker.ensemble.weights import _simplex_minimum, blend_weights, trial_weights


@given(st.integers(0, 10**6), st.integers(2, 6), st.floats(0, 5))
def test_blend_weights_are_the_constrained_minimum(seed, members, pull):
    random = np.random.default_rng(seed)
    errors = random.normal(size=(20, members)) * random.uniform(0.5, 3, members) + random.normal(size=(20, 1))
    gram, prior = errors.T @ errors / 20, random.dirichlet(np.ones(members))

    def loss(w):
        return w @ gram @ w + pull * np.sum((w - prior) ** 2)

    total = {"type": "eq", "fun": lambda w: w.sum() - 1}
    oracle = minimize(loss, prior, bounds=[(0, 1)] * members, constraints=total, tol=1e-12)
    np.testing.assert_allclose(_simplex_minimum(gram, prior, pull), oracle.x, atol=1e-4)


def test_a_clearly_better_member_outweighs_a_trusted_one():
    errors = np.random.default_rng(0).normal(size=(30, 2)) * [1.0, 0.1]
    assert blend_weights(errors, np.arange(30) // 5, np.array([20.0, 1.0]))[1] > 0.9


def test_a_family_gains_nothing_by_repeating_itself():
    errors, units = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40)
    copies = [0] + [1] * 12
    weights = trial_weights(errors[:, copies], units, np.array(copies), np.arange(13) < 2, np.ones(13))
    assert np.isclose(weights[0], blend_weights(errors, units, np.ones(2))[0])


def test_further_trials_are_averaged_and_the_usual_one_stays():
    errors = np.random.default_rng(0).normal(size=(40, 9)) * [1.5, 1, 1, 1, 1, 1, 1, 1, 9]
    weights = trial_weights(errors, np.arange(40), np.zeros(9), np.arange(9) == 0, np.ones(9))
    assert weights[0] > 0.1 and weights[8] == 0 and weights[1:].max() < 0.25


def test_a_far_better_trial_displaces_the_usual_one():
    errors = np.random.default_rng(0).normal(size=(20, 6)) * [1, 0.2, 1, 1, 1, 1]
    assert trial_weights(errors, np.arange(20), np.zeros(6), np.arange(6) == 0, np.ones(6))[1] > 0.5


def test_the_default_blend_keeps_its_share_unless_tuning_is_clearly_better():
    def usual_share(tuned_error):
        errors = np.random.default_rng(0).normal(size=(200, 1)) * [1, 1, tuned_error, tuned_error]
        usual = np.array([True, True, False, False])
        weights = trial_weights(errors, np.arange(200), np.array([0, 1, 0, 1]), usual, np.ones(4))
        assert np.isclose(weights.sum(), 1)
        return weights[usual].sum()

    assert usual_share(0.97) > 0.7
    assert usual_share(0.5) < 0.05
