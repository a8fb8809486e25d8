import pytest
from sklearn.utils.estimator_checks import check_estimator

import stoker.testing
import stoker_local_ridge
from stoker_local_ridge.estimator import LocalRidge


@pytest.mark.parametrize("check", stoker.testing.checks_of(stoker_local_ridge), ids=str)
def test_conforms(check):
    check()


def test_it_is_a_scikit_learn_regressor():
    check_estimator(LocalRidge(), on_skip=None)
