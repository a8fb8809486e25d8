import numpy as np
import pytest

from stoker_gasifier.simulator import GASES, HEADERS, SETTINGS, example, truth

RUNS = example(400, 0).rename(columns={header: name for name, header in HEADERS.items()})


def test_the_gas_is_that_of_an_air_blown_gasifier():
    gas = truth(RUNS)
    np.testing.assert_allclose(gas[GASES].sum(axis=1), 100)
    np.testing.assert_allclose(RUNS[GASES].sum(axis=1), 100, atol=0.005)
    for name, (low, high) in {"h2": (8, 32), "co": (5, 33), "co2": (6, 22), "ch4": (0.5, 6), "n2": (30, 62)}.items():
        assert gas[name].between(low, high).all(), name


def test_no_more_carbon_mass_or_heat_leaves_than_enters():
    gas = truth(RUNS)
    fuel_oxygen = RUNS.carbon / 12 + RUNS.hydrogen / 4 - RUNS.oxygen / 32  # mol of O2 to burn 100 g
    air = RUNS.equivalence_ratio * fuel_oxygen / 0.21
    moles = gas[GASES].mul(0.79 * air / gas.n2, axis=0)  # nitrogen passes through
    assert (12 * (moles.co + moles.co2 + moles.ch4) / RUNS.carbon).between(0.6, 1).all()
    entering = 100 - RUNS.ash + 28.9 * air + 100 * RUNS.moisture / (100 - RUNS.moisture)
    assert (100 * gas.gas_fuel_ratio / entering).between(0.7, 1).all()
    heat = 286 * moles.h2 + 283 * moles.co + 891 * moles.ch4
    assert (heat / (34.9 * RUNS.carbon + 117.8 * RUNS.hydrogen - 10.3 * RUNS.oxygen)).between(0.45, 0.95).all()


@pytest.mark.parametrize(
    ("setting", "rises", "falls"),
    [
        ("temperature", ["co"], ["ch4", "co2"]),
        ("equivalence_ratio", ["n2", "gas_fuel_ratio"], ["h2", "ch4"]),
        ("moisture", ["h2", "co2"], ["co"]),
    ],
)
def test_settings_move_the_gas_the_way_that_chemistry_says(setting, rises, falls):
    low, high, _ = SETTINGS[setting]
    change = truth(RUNS.assign(**{setting: high})) - truth(RUNS.assign(**{setting: low}))
    assert (change[rises] > 0).all(axis=None)
    assert (change[falls] < 0).all(axis=None)


def test_an_example_is_the_truth_with_a_little_seeded_noise():
    errors = RUNS[GASES] / truth(RUNS)[GASES] - 1
    assert errors.mean().abs().max() < 0.01
    assert errors.std().between(0.005, 0.06).all()
    assert example(9, 1).equals(example(9, 1))
    assert not example(9, 1).equals(example(9, 2))
