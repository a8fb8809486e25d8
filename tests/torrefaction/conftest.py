import pytest

from stoker_torrefaction.simulator import example


@pytest.fixture(scope="session")
def runs():
    """`runs(rows)` is ten inputs and the six targets, from the simulator."""

    def simulate(rows, seed=0):
        table = example(rows, seed).drop(columns="feedstock").to_numpy(copy=True)
        return table[:, :10], table[:, 10:]

    return simulate
