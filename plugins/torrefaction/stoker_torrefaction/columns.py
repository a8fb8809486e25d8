"""Torrefaction's inputs and targets, with the headers that people give them."""

from stoker import Input, Target, fuels

_POSITIVE = (0.0, None)
_ANALYSES = (*fuels.PROXIMATE, *fuels.ULTIMATE)

INPUTS = (
    Input(
        "temperature",
        "degC",
        spellings=("T", "temp", "torrefaction temperature", "reaction temperature", "reactor temperature"),
        bounds=(0, 1500),
        required=True,
    ),
    Input(
        "residence_time",
        "min",
        spellings=("time", "RT", "duration", "holding time", "retention time", "reaction time", "torrefaction time"),
        bounds=_POSITIVE,
    ),
    fuels.MOISTURE,
    *_ANALYSES,
    fuels.FEEDSTOCK_HHV,
)

TARGETS = (
    Target(
        "fuel_ratio",
        spellings=("FR", "FC/VM", *fuels.of_product("fuel ratio", "FR")),
        bounds=_POSITIVE,
        formula="product_fixed_carbon / product_volatile_matter",
        log=True,
        baseline="feed_fuel_ratio",
    ),
    Target(
        "h_c",
        spellings=("H/C", *fuels.of_product("H/C")),
        bounds=_POSITIVE,
        basis="mass ratio",
        formula="product_hydrogen / product_carbon",
        baseline="feed_h_c",
    ),
    Target(
        "o_c",
        spellings=("O/C", *fuels.of_product("O/C")),
        bounds=_POSITIVE,
        basis="mass ratio",
        formula="product_oxygen / product_carbon",
        baseline="feed_o_c",
    ),
    Target(
        "hhv",
        "MJ/kg",
        spellings=(*fuels.HHV_SPELLINGS, *fuels.of_product(*fuels.HHV_SPELLINGS)),
        bounds=(0, 60),
        basis=fuels.DRY,
        baseline="feed_hhv",
    ),
    Target(
        "mass_yield",
        "%",
        spellings=("MY", "SY", "yield", "solid mass yield", *fuels.of_product("yield")),
        bounds=(0, 100),
    ),
    Target(
        "energy_yield",
        "%",
        spellings=("EY", "energy recovery", "energy retention"),
        bounds=(0, 100),
        formula="mass_yield * hhv / feedstock_hhv",
    ),
    *map(fuels.product_analysis, _ANALYSES),
)

TOTALS = (("product_volatile_matter", "product_fixed_carbon", "product_ash"),)
