import pytest

import stoker.testing
import stoker_hydrothermal


@pytest.mark.parametrize("check", stoker.testing.checks_of(stoker_hydrothermal), ids=str)
def test_conforms(check):
    check()
