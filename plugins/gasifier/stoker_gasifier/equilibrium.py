"""A gasifier as balances of carbon, hydrogen and oxygen, closed by two equilibria at the reactor's temperature.

    CO + H2O = CO2 + H2        the water-gas shift
    CH4 + H2O = CO + 3 H2      methane reforming

`equilibrium_gas` is that model alone: ideal gases, with no solid carbon. Real gasifiers do not reach it, so the family
fits corrections: the carbon that is converted, the methane and the heavier hydrocarbons that survive from
pyrolysis, and each reaction's distance from equilibrium. A reactor has offsets in conversion, methane and shift.

It is meant for 600 to 1,100 °C, on air, oxygen, steam or a mixture. The oxidant is air unless the agent's label says
oxygen. The fuel's nitrogen and sulfur are left out.
"""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from stoker.families.mechanistic import MechanisticRegressor, Prior, Scatter, logistic
from stoker.runtime.operations import named

_NITROGEN_IN_AIR, _LITRES_A_MOLE = 3.76, 22.414
_GRAMS_A_MOLE = {"h2": 2.016, "co": 28.01, "co2": 44.01, "ch4": 16.043, "c2h4": 28.054, "n2": 28.014}
_LOWER_HEAT = {"h2": 241.8, "co": 283.0, "ch4": 802.6, "c2h4": 1323.2}
"""kJ/mol at 25 °C, from the heats of formation."""
_NEWTON_STEPS = 8
_TRACE = 1e-9
_CONDITIONS = {"temperature": 0.15, "oxidant": 0.15, "water": 0.15, "fuel": 0.05}
"""The prior spread of each trend. It is narrow, so that one laboratory's steam or plastic cannot undo the physics."""


def equilibrium_gas(
    carbon: Any,
    hydrogen: Any,
    oxygen: Any,
    inert: Any,
    kelvin: Any,
    bar: Any = 1.01325,
    lags: tuple[Any, Any] = (0.0, 0.0),
) -> dict[str, Any]:
    """The moles of h2, co, co2, ch4 and h2o at equilibrium.

    Args:
        carbon: Moles of C in the gas. It must be less than `oxygen`, or solid carbon would remain.
        hydrogen: Moles of H2, in any compound.
        oxygen: Moles of O. It must be less than what burns the carbon and the hydrogen.
        inert: Moles of other gases.
        kelvin: The temperature.
        bar: The pressure.
        lags: Added to the logarithms of the shift's constant and of reforming's.
    """
    # Both constants are fitted to the NASA polynomials of GRI-Mech 3.0, from 800 to 1,500 K.
    shift = np.exp(5339.8 / kelvin - 12.9624 + 1.15587 * np.log(kelvin) + lags[0])
    log_reforming = 25.2964 - 26391.9 / kelvin + 0.63359 * np.log(kelvin) - 2 * np.log(bar / 1.01325) + lags[1]

    def gas_with(methane: Any) -> dict[str, Any]:
        oxides, water_and_h2 = carbon - methane, hydrogen - 2 * methane
        spare = oxygen - oxides
        # The shift is a quadratic in CO2. This form of its root also holds where the constant is 1.
        linear, product = water_and_h2 - spare + shift * (oxides + spare), shift * oxides * spare
        co2 = 2 * product / (linear + np.sqrt(np.maximum(linear**2 + 4 * (1 - shift) * product, 0.0)))
        gas = {"h2": water_and_h2 - spare + co2, "co": oxides - co2, "co2": co2, "ch4": methane, "h2o": spare - co2}
        return {name: np.maximum(moles, _TRACE) for name, moles in gas.items()}

    # Methane is a share of the most that the balances allow. Reforming's residual is nearly linear in its logit.
    most = np.minimum(np.minimum(carbon, hydrogen / 2), (2 * carbon + hydrogen - oxygen) / 4)
    logit = -4.0
    for _ in range(_NEWTON_STEPS):
        share = 1 / (1 + np.exp(-logit))  # Quicker than `logistic`, and safe since the logit is clipped.
        gas = gas_with(most * share)
        total = sum(gas.values()) + inert
        quotient = gas["co"] * gas["h2"] * gas["h2"] ** 2 / (gas["ch4"] * gas["h2o"] * total**2)
        slope = 1 + 3 * share + gas["ch4"] * (1 - share) / (gas["h2o"] + gas["co2"])
        logit = np.clip(logit + (np.log(quotient) - log_reforming) / slope, -18.0, 8.0)
    return gas_with(most * logistic(logit))


def _correction(name: str, level: Prior, slopes: tuple[float, ...]) -> dict[str, Prior]:
    trends = zip(_CONDITIONS.items(), slopes, strict=True)
    return {name: level} | {f"{name}_{condition}": Prior(slope, spread) for (condition, spread), slope in trends}


class Equilibrium(MechanisticRegressor):
    """The corrected equilibrium model, for the gas, its yield and its heat. `freedom` scales the priors' spreads."""

    # Round figures for a fluidised bed at 800 °C: over four fifths of the carbon is converted, a tenth of that is
    # methane, and the shift falls short. Little methane forms from the gas.
    # Heat and oxidant convert more, and leave less methane.
    priors: ClassVar = {
        **_correction("conversion", Prior(1.5, 0.3), (0.3, 0.3, 0.0, 0.0)),
        **_correction("shift", Prior(-0.8, 0.3), (0.3, 0.0, -0.3, 0.0)),
        **_correction("methane", Prior(-2.2, 0.25), (-0.2, -0.2, 0.0, -0.3)),
        **_correction("hydrocarbons", Prior(-2.2, 0.25), (-0.2, -0.2, 0.0, -0.7)),
        "reforming": Prior(3.0, 1.5),
        "nitrogen_counted": Prior(0.0, 3.0),
    }
    offsets: ClassVar = {"conversion_offset": 0.7, "shift_offset": 0.8, "methane_offset": 0.35}
    scatter: ClassVar = {
        **dict.fromkeys(("h2", "co", "co2", "n2"), Scatter(3.0, 2.5)),
        "ch4": Scatter(1.2, 1.0),
        **dict.fromkeys(("gas_yield", "gas_fuel_ratio", "gas_lhv", "cold_gas_efficiency"), Scatter(0.1, 0.2, True)),
    }

    @staticmethod
    def equations(k: Mapping[str, Any], x: Mapping[str, Any], bases: Mapping[str, str]) -> dict[str, Any]:
        # Amounts are moles for each mole of the fuel's carbon.
        carbon = np.maximum(x.get("carbon", 49.0), 1.0) / 1.2011  # mol/kg of dry fuel
        hydrogen = np.maximum(x.get("hydrogen", 6.0), 0.1) / 0.2016 / carbon
        oxygen = np.maximum(x.get("oxygen", 42.0), 0.0) / 1.5999 / carbon
        demand = np.maximum(1 + hydrogen / 2 - oxygen / 2, 0.1)
        ratio = np.clip(x.get("equivalence_ratio", 0.0 if "steam_to_biomass" in x else 0.3), 0.0, 0.9)
        on_oxygen = sum(v for name, v in x.items() if re.fullmatch(r"agent=(?!.*air).*(oxy|o2).*", name.lower()))
        nitrogen = _NITROGEN_IN_AIR * ratio * demand * (1 - on_oxygen)
        moisture = np.clip(x.get("moisture", 10.0), 0.0, 90.0)
        water = (moisture / (100 - moisture) + np.maximum(x.get("steam_to_biomass", 0.0), 0.0)) / 0.018015 / carbon
        kelvin = np.clip(x.get("temperature", 800.0), 300.0, 1800.0) + 273.15

        scores = ((kelvin - 1073.15) / 100, (ratio - 0.27) / 0.1, np.log((water + 0.3) / 0.6), (oxygen - 0.62) / 0.3)
        conditions = {name: np.clip(score, -3.0, 3.0) for name, score in zip(_CONDITIONS, scores, strict=True)}

        def corrected(name: str) -> Any:
            trend = sum(k[f"{name}_{condition}"] * score for condition, score in conditions.items())
            return k[name] + trend + k.get(f"{name}_offset", 0.0)

        converted = named(logistic(corrected("conversion")), "carbon conversion")
        all_oxygen, all_hydrogen = oxygen + water + 2 * ratio * demand + 0.01, hydrogen + water
        ethene = np.minimum(converted / 2, all_hydrogen / 2) * logistic(corrected("hydrocarbons"))
        methane = np.minimum(converted - 2 * ethene, all_hydrogen / 2 - ethene) * logistic(corrected("methane"))
        reacting = np.minimum(converted - methane - 2 * ethene, 0.98 * all_oxygen)
        free_hydrogen = all_hydrogen - 2 * methane - 2 * ethene
        gas = equilibrium_gas(
            reacting,
            free_hydrogen,
            np.minimum(all_oxygen, 0.98 * (2 * reacting + free_hydrogen)),
            nitrogen + methane + ethene,
            kelvin,
            np.maximum(x.get("pressure", 1.01325), 0.5),
            (corrected("shift"), k["reforming"]),
        )
        dry = {name: gas[name] for name in ("h2", "co", "co2")} | {"ch4": gas["ch4"] + methane, "c2h4": ethene}
        moles = named(sum(dry.values()), "moles without N2")
        grams = sum(_GRAMS_A_MOLE[name] * amount for name, amount in dry.items())
        heat = sum(kilojoules * dry[name] for name, kilojoules in _LOWER_HEAT.items())
        # The fuel's lower heating value. With no measurement, burning gives about 460 kJ for each mole of O2.
        fuel_heat = (1000 * x["feedstock_hhv"] / carbon if "feedstock_hhv" in x else 460 * demand) - 44 * hydrogen

        def counted(target: str) -> Any:
            """The nitrogen that this target's basis counts. Where the table does not tell, the fit finds out."""
            shares = {"with N2": 1.0, "N2-free": 0.0}
            basis = bases.get(target, "with N2").rpartition(", ")[2]  # A yield's may start with the fuel's.
            return nitrogen * shares.get(basis, logistic(k["nitrogen_counted"]))

        return {name: 100 * dry[name] / (moles + counted(name)) for name in ("h2", "co", "co2", "ch4")} | {
            "n2": 100 * nitrogen / (moles + nitrogen),
            "gas_yield": (moles + counted("gas_yield")) * carbon * _LITRES_A_MOLE / 1000,
            "gas_fuel_ratio": (grams + _GRAMS_A_MOLE["n2"] * counted("gas_fuel_ratio")) * carbon / 1000,
            "gas_lhv": heat / (moles + counted("gas_lhv")) / _LITRES_A_MOLE,
            "cold_gas_efficiency": 100 * heat / fuel_heat,
        }
