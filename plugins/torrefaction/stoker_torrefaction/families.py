"""Torrefaction's families."""

from functools import partial
from typing import Any

from stoker import Family, Shape
from stoker.families import mechanistic_family

# The default blend has a weakly regularised `ga_bpnn` and a strongly regularised `bpnn`.
_WEAK = {"hidden": 14, "decay": 0.5, "composition_decay": 10.0, "iterations": 100, "networks": 4}
_STRONG = {"hidden": 10, "decay": 1.5, "composition_decay": 5.0, "iterations": 100, "networks": 4}
_EVOLUTION = {"population": 12, "generations": 4, "crossover": 0.8, "mutation": 0.05, "fitness_steps": 4}


def _network_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import FloatDistribution, IntDistribution

    return {
        "hidden": IntDistribution(4, 14),
        "decay": FloatDistribution(0.05, 10.0, log=True),
        "composition_decay": FloatDistribution(1.0, 50.0, log=True),
        "iterations": IntDistribution(100, 200, step=50),
        "networks": IntDistribution(4, 8, step=2),
    }


def _evolved_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import FloatDistribution, IntDistribution

    return _network_space(shape) | {
        "population": IntDistribution(8, 20, step=4),
        "generations": IntDistribution(2, 8, step=2),
        "crossover": FloatDistribution(0.4, 1.0),
        "mutation": FloatDistribution(0.005, 0.2, log=True),
        "fitness_steps": IntDistribution(0, 8, step=4),
    }


_network = partial(Family, trials=1, multi_target=True, leaderboard=())

BPNN = _network(
    "bpnn",
    "stoker_torrefaction.estimators:Bpnn",
    _network_space,
    summary="The mean of a few back-propagation networks, each for all targets",
    starts=[_STRONG, _WEAK],
)
GA_BPNN = _network(
    "ga_bpnn",
    "stoker_torrefaction.estimators:GaBpnn",
    _evolved_space,
    summary="The mean of a few back-propagation networks, started from weights that a genetic algorithm evolved",
    starts=[_WEAK | _EVOLUTION, _STRONG | _EVOLUTION],
)


KINETICS = mechanistic_family(
    "kinetics",
    "stoker_torrefaction.kinetics:Kinetics",
    summary="Two devolatilisation reactions, with one balance of mass and energy",
    targets=("mass_yield", "energy_yield", "fuel_ratio", "h_c", "o_c", "hhv"),
)
