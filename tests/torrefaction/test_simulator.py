import numpy as np
import pytest

from stoker_torrefaction.simulator import HEADERS, SETTINGS, example, truth

RUNS = example(400, 0).rename(columns={header: name for name, header in HEADERS.items()})


def test_the_feedstocks_analyses_close():
    np.testing.assert_allclose(RUNS.volatile_matter + RUNS.fixed_carbon + RUNS.ash, 100)
    assert (RUNS.carbon + RUNS.hydrogen + RUNS.oxygen + RUNS.ash).between(99, 100).all()


def test_the_solid_loses_mass_faster_than_energy():
    solid = truth(RUNS)
    assert solid.mass_yield.between(45, 100).all()
    assert solid.energy_yield.between(solid.mass_yield, 100).all()
    assert (solid.hhv / RUNS.feedstock_hhv).between(1, 1.35).all()
    np.testing.assert_allclose(solid.energy_yield, solid.mass_yield * solid.hhv / RUNS.feedstock_hhv)


def test_with_no_heat_the_solid_is_the_feedstock():
    cold = truth(RUNS.assign(temperature=20.0))
    np.testing.assert_allclose(cold.mass_yield, 100, rtol=1e-5)
    np.testing.assert_allclose(cold.fuel_ratio, RUNS.fixed_carbon / RUNS.volatile_matter, rtol=1e-5)
    np.testing.assert_allclose(cold.h_c, RUNS.hydrogen / RUNS.carbon, rtol=1e-5)
    np.testing.assert_allclose(cold.o_c, RUNS.oxygen / RUNS.carbon, rtol=1e-5)


@pytest.mark.parametrize("setting", ["temperature", "residence_time"])
def test_a_harsher_run_makes_less_of_a_more_coal_like_solid(setting):
    low, high, _ = SETTINGS[setting]
    solids = [truth(RUNS.assign(**{setting: value})) for value in np.linspace(low, high, 6)]
    for solid in solids:  # Ash stays behind, and can dilute the heating value of a very ashy solid.
        solid["hhv"] /= 1 - RUNS.ash / solid.mass_yield
    steps = np.diff(solids, axis=0)
    directions = {"fuel_ratio": 1, "h_c": -1, "o_c": -1, "hhv": 1, "mass_yield": -1, "energy_yield": -1}
    assert list(truth(RUNS)) == list(directions)
    assert (np.sign(steps) == list(directions.values())).all()


def test_an_example_is_the_truth_with_a_little_seeded_noise():
    solid = truth(RUNS)
    errors = RUNS[list(solid)] / solid - 1
    assert errors.mean().abs().max() < 0.01
    assert errors.std().between(0.005, 0.04).all()
    assert RUNS[["mass_yield", "energy_yield"]].max(axis=None) <= 100
    assert example(9, 1).equals(example(9, 1))
    assert not example(9, 1).equals(example(9, 2))
