"""The gasifier's inputs and targets, with the headers that people give them."""

from stoker import Input, Target, fuels

_POSITIVE = (0.0, None)
_PERCENT = (0.0, 100.0)

INPUTS = (
    Input(
        "temperature",
        "degC",
        spellings=(
            *("T", "temp", "Tgas", "Tg", "Tbed", "gasification temperature", "gasifier temperature"),
            *("reactor temperature", "bed temperature", "reaction temperature", "operating temperature"),
        ),
        bounds=(0, 3000),
    ),
    Input(
        "equivalence_ratio", spellings=("ER", "air equivalence ratio", "equivalent ratio", "air ratio"), bounds=(0, 2)
    ),
    fuels.MOISTURE,
    fuels.CARBON,
    fuels.HYDROGEN,
    fuels.OXYGEN,
    fuels.ASH,
    Input("grate_speed", "rph", spellings=("grate rotation speed", "grate rotation", "Gr"), bounds=_POSITIVE),
    Input("fan_speed", "rpm", spellings=("gas fan speed", "blower speed", "Fs"), bounds=_POSITIVE),
    Input("bulk_density", "kg/m3", spellings=("wet bulk density", "bulk", "BD"), bounds=(0, 3000), role="feedstock"),
    Input(
        "void_fraction",
        "%",
        spellings=("void", "void percent", "voidage", "porosity"),
        bounds=_PERCENT,
        role="feedstock",
    ),
    fuels.NITROGEN,
    fuels.SULFUR,
    fuels.VOLATILE_MATTER,
    fuels.FIXED_CARBON,
    fuels.FEEDSTOCK_HHV,
    Input(
        "steam_to_biomass",
        spellings=("S/B", "SBR", "STBR", "steam/biomass", "steam/fuel", "S/F", "steam to feedstock"),
        bounds=_POSITIVE,
    ),
    Input("steam_to_air", spellings=("S/A", "SAR", "steam/air"), bounds=_POSITIVE),
    Input(
        "agent", spellings=("gasifying agent", "gasification agent", "gasifying medium", "oxidant"), categorical=True
    ),
    Input("reactor", spellings=("reactor type", "gasifier", "gasifier type"), categorical=True),
    Input("bed", spellings=("bed material", "bed type"), categorical=True),
)


def _gas(name: str, *words: str) -> Target:
    spellings = [
        each for gas in (name, *words) for each in (gas, f"syngas {gas}", f"{gas} syngas", f"gas {gas}", f"{gas} gas")
    ]
    return Target(name, "%", spellings=spellings, bounds=_PERCENT, basis="with N2")


TARGETS = (
    _gas("h2", "hydrogen"),
    _gas("co", "carbon monoxide"),
    _gas("co2", "carbon dioxide"),
    _gas("ch4", "methane"),
    _gas("n2", "nitrogen"),
    Target("gas_fuel_ratio", "kg/kg", spellings=("gas/fuel", "G/F", "gas/biomass"), bounds=_POSITIVE),
    Target("gas_yield", "Nm3/kg", spellings=("GY", "gas", "syngas yield", "dry gas yield", "Ygas"), bounds=_POSITIVE),
    Target(
        "gas_lhv",
        "MJ/Nm3",
        spellings=("LHV", "LHV gas", "syngas LHV", "LHV syngas", "gas lower heating value", "lower heating value"),
        bounds=(0, 130),
    ),
    Target("tar", "g/Nm3", spellings=("tars", "tar yield"), bounds=_POSITIVE, log=True),
    Target("cold_gas_efficiency", "%", spellings=("CGE",), bounds=_POSITIVE),
)

TOTALS = (("h2", "co", "co2", "ch4", "n2"), ("h2", "co", "co2", "ch4"))
