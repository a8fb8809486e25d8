import pytest

from stoker_gasifier.simulator import example


@pytest.fixture(scope="session")
def runs():
    """`runs(rows)` is the paper's eleven inputs, and H2, from the simulator."""

    def simulate(rows, seed=0):
        table = example(rows, seed).drop(columns="feedstock").to_numpy()
        return table[:, :11], table[:, 11]

    return simulate
