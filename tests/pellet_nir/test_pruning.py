import numpy as np

from stoker_pellet_nir.pruning import pruned


def test_one_member_of_each_kind_stands_in_for_its_copies():
    rng = np.random.default_rng(0)
    shares, kinds = np.array([[0.3, 0.2, 0.2, 0.15, 0.15, 0], [0, 0.2, 0.2, 0.15, 0.15, 0.3]]).T, np.arange(30) % 6
    # The targets have different rows, and each kind errs in its own way.
    errors = [(3 * rng.normal(size=rows) + 6 * rng.normal(size=(6, rows)))[kinds] for rows in (2000, 1500)]
    weights = pruned(errors, shares[kinds] / 5)
    assert sorted(kinds[weights.any(axis=1)]) == list(range(6))
    np.testing.assert_allclose((np.arange(6)[:, None] == kinds) @ weights, shares, atol=0.04)


def test_few_are_kept_and_the_error_is_that_of_the_whole_average():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=500) + 0.3 * rng.normal(size=(36, 500))
    weights = pruned([errors], np.full((36, 1), 1 / 36))[:, 0]
    assert 4 <= np.count_nonzero(weights) <= 6
    assert np.isclose(weights.sum(), 1)
    assert np.linalg.norm(weights @ errors) < 1.02 * np.linalg.norm(errors.mean(axis=0))
