"""The units that process tables commonly use, so that a saved model converts them without Pint.

Training and prediction ask Pint about any other unit, and a test holds this table to Pint's definitions.

Calories are International Table calories, and m³ and Nm³ count as equal. Hz and 1/s count revolutions. Capitals matter
only between milli and mega. A difference, such as `ΔT`, is converted without an offset; its name must say so, unless
the values are below 70 K. `ton`, `gal`, `gr`, and wt% to vol% have more than one answer, and are not converted. MLflow
and the JSON endpoints know only this table, and refuse other units.
"""

import math
import re
import unicodedata
from functools import lru_cache

# By dimension: each unit's spellings, the usual one first, and its size in SI units. Where two differ only in case,
# a text that is neither, such as "mj" or "MG", is the later one.
_SIZES: dict[str, dict[str, float]] = {
    "": {"% percent pct": 0.01, "fraction frac": 1.0, "permille ‰": 1e-3, "ppm ppmv ppmw": 1e-6, "ppb ppbv": 1e-9},
    "temperature": {
        "degC °c c oc celsius centigrade degreec degreesc degreecelsius degreescelsius °celsius": 1.0,
        "K °k degk kelvin": 1.0,
        "degF °f f of fahrenheit degreef degreesf": 5 / 9,
    },
    "time": {
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "day d days": 86400.0,
    },
    "mass": {"Mg": 1e3, "µg ug": 1e-9, "mg": 1e-6, "g": 1e-3, "kg": 1.0, "t tonne tonnes": 1e3, "lb lbs": 0.45359237},
    "energy": {"mJ": 1e-3, "J": 1.0, "kJ": 1e3, "MJ": 1e6, "GJ": 1e9}
    | {"mWh": 3.6, "Wh": 3.6e3, "kWh": 3.6e6, "MWh": 3.6e9}
    | {"cal": 4.1868, "kcal": 4186.8, "Btu": 1055.056},  # The International Table's, which fuel standards use.
    "power": {"mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6},
    "volume": {"m3": 1.0, "Nm3 m3n mn3": 1.0, "L nl dm3 litre liter": 1e-3, "cm3 ml nml cc": 1e-6, "ft3": 0.3048**3},
    "length": {"µm um micron microns": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "inch inches": 0.0254},
    "pressure": {"mPa": 1e-3, "Pa": 1, "kPa": 1e3, "MPa": 1e6, "mbar hpa": 100, "bar bara": 1e5, "atm": 101325}
    | {"psi psia": 6894.757293168, "barg": 1e5, "mbarg": 100, "kPag": 1e3, "MPag": 1e6, "psig": 6894.757293168},
    # A count for each unit of time is a count of revolutions.
    "rotation": {"rpm rev/min r/min u/min 1/min": 1 / 60, "rph rev/h r/h 1/h": 1 / 3600}
    | {"Hz rps rev/s r/s 1/s": 1.0, "rad/s": 1 / math.tau},
    "amount": {"mmol": 1e-3, "mol": 1.0, "kmol": 1e3},
}
_GAUGE = ("barg", "mbarg", "kPag", "MPag", "psig")
_ZEROS = {"degC": 273.15, "degF": 459.67 * 5 / 9} | dict.fromkeys(_GAUGE, 101325.0)
_UNITS = {names.split()[0]: (dimension, size) for dimension, units in _SIZES.items() for names, size in units.items()}
_NAMES = [names.split() for units in _SIZES.values() for names in units]
_SPELLINGS = {spelling.casefold(): names[0] for names in _NAMES for spelling in names}
_SPELLINGS |= {"w/w": "kg/kg", "wt/wt": "kg/kg", "v/v": "m3/m3", "vol/vol": "m3/m3"}
_NOT_LENGTHS = ("M", "mM", "µM", "μM", "uM")  # They are molar.
_BY_MASS, _BY_VOLUME = r"w/w|wt/wt|m/m|wt|weight|mass|gew|ma|w", r"v/v|volume|vol|mole?|v"
KIND = rf"(?:by\s*)?(?:{_BY_MASS}|{_BY_VOLUME})\.?"
PERCENT = rf"(?:(?<![a-z]){KIND}[\s_-]*)?%(?:[\s_]*{KIND}(?![a-z]))?"
_SUBSTANCE = re.compile(r"(?i)(?<=.)[ _-]*(?:of )?(?:biom(?:ass)?|fuel|feed(?:stock)?|(?:syn)?gas|steam|air|char)\b")
_DIFFERENCE = re.compile(
    r"[Δ∆δ]|(?<![A-Za-z])[dD][TtPp](?![a-z])|(?i:delta|diff(?!u)|superheat|subcool|(?<![a-z])(?:rise|drop|loss|increase"
    r"|decrease|change|approach|lift|swing|spread|span|offset|deviation|amplitude|error|uncertainty|sd|std|lmtd)(?![a-z]))"
    r"|(?<![A-Za-z])T\w*(?: [-−–] |[-−–])T(?![a-z]{4})"
)
_CONFUSED = (
    ("degC", "K", "degF"),
    ("s", "min", "h"),
    ("%", "fraction"),
    ("MJ/kg", "kJ/kg", "kcal/kg", "Btu/lb"),
    ("MJ/Nm3", "kJ/Nm3", "kcal/Nm3"),
    ("kg/m3", "g/cm3"),
    ("bar", "kPa", "Pa", "MPa"),
    ("mm", "µm"),
)


def plain_text(text: str) -> str:
    """Text with one spelling for degree signs, powers, minus signs and spaces: `ºC  min⁻¹` is `°C min-1`."""
    text = unicodedata.normalize("NFKC", re.sub("[º˚]|[⁰ᵒ∘](?=[CF])", "°", text))
    return " ".join(re.sub(r"[−–‐](?=[\d%])", "-", text).split())


@lru_cache(maxsize=1024)
def common_unit(text: str) -> str:
    """The usual spelling of a unit in the table, or of the ratio of two; empty for any other text.

    Case counts only where it tells milli from mega.
    """
    text = plain_text(text)
    if re.fullmatch(PERCENT, text, re.I):
        return "%"
    text = re.sub(rf"(?i)^{KIND}\s*(?=frac)", "", _SUBSTANCE.sub("", text))
    text = re.sub(r"\^|\*\*|[{}]", "", re.sub(r"(?i)(?:^| )per ", "/", text))
    if not (inverse := re.fullmatch(r"(.+)-(?:1|(3))", text)):
        return _ratio(*text.split("/", 1))
    # As in "kg h-1", or "kgh-1". Yet "cm-1" is not degrees for each metre.
    stem, cube = inverse[1], inverse[2] or ""
    if _single(stem + cube):
        return _ratio("1", stem + cube)
    cuts = [cut.start() for cut in re.finditer(r"[\s·⋅∙•*.]", stem)][::-1] or range(1, len(stem))
    return next(filter(None, (_ratio(stem[:cut], stem[cut:] + cube) for cut in cuts)), "")


@lru_cache(maxsize=1024)
def conversion(source: str, target: str, name: str = "") -> tuple[float, float] | None:
    """(scale, offset) such that `value * scale + offset` is in `target`; None if the table has no way.

    Args:
        source: The unit of the values. An empty unit is a plain number.
        target: The unit that is wanted.
        name: What is measured. A difference, such as "temperature rise" or "ΔT", has no offset.
    """
    if len({_share_of(source), _share_of(target)} - {""}) > 1:
        return None
    if same_unit(source, target):
        return 1.0, 0.0
    source, target = common_unit(source or "fraction"), common_unit(target or "fraction")
    if not source or not target or dimension(source) != dimension(target):
        return None
    size = _size(target)
    zero = 0.0 if is_difference(name) else _ZEROS.get(source, 0.0) - _ZEROS.get(target, 0.0)
    return _size(source) / size, zero / size


def same_unit(one: str, other: str) -> bool:
    """Whether two texts differ at most in a case that means nothing: `KG/H` is `kg/h`, but `mW` is not `MW`."""
    if one.casefold() != other.casefold():
        return False
    if common_unit(one) and common_unit(other):
        return common_unit(one) == common_unit(other)
    prefixes = [re.findall(r"(?<![A-Za-z])[mM](?=[A-Za-z])", unit) for unit in (one, other)]
    return prefixes[0] == prefixes[1] or any(len(unit) > 2 and unit.isupper() for unit in (one, other))


def is_difference(name: str) -> bool:
    """Whether a column's name says that it is the difference of two readings."""
    return bool(_DIFFERENCE.search(re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", name)))


def milli_for_mega(unit: str) -> str:
    """The unit that differs only in the case of its first letter, as MJ/kg from mJ/kg; empty if there is none."""
    unit = common_unit(unit)
    other = unit[:1].swapcase() + unit[1:]
    return other if other != unit and common_unit(other) == other else ""


def dimension(unit: str) -> str:
    """What a common unit measures, such as "energy/mass"; empty for a plain number."""
    top, *bottom = (measures for measures, _ in _parts(unit))
    return "" if bottom == [top] else "/".join([top, *bottom])


def confusable(unit: str) -> list[str]:
    """The other units in which people commonly record the same thing."""
    unit = common_unit(unit or "fraction")
    return [other for units in _CONFUSED if unit in units for other in units if other != unit]


def _single(text: str) -> str:
    text = re.sub(r"[\s·⋅∙•*.]", "", text)
    return text if text in _UNITS else "" if text in _NOT_LENGTHS else _SPELLINGS.get(text.casefold(), "")


def _ratio(top: str, bottom: str | None = None) -> str:
    if bottom is None:
        return _single(top)
    hundred, bottom = re.subn(r"^\W*100(?!\d)", "", bottom)[::-1]
    over, under = _single(top), _single(bottom)
    if not hundred and (whole := _single(f"{top.strip() or 1}/{under or bottom}")):
        return whole
    if not over or not under or "/" in over + under:
        return ""
    return "%" if hundred and over == under else f"{over}/{'100' * hundred}{under}"


def _parts(unit: str) -> list[tuple[str, float]]:
    """The dimension and size of a common unit, or of the top and the bottom of a ratio."""
    parts = [(_UNITS[part.removeprefix("100")], part) for part in ([unit] if unit in _UNITS else unit.split("/"))]
    return [(measures, size * (100 if part.startswith("100") else 1)) for (measures, size), part in parts]


def _size(unit: str) -> float:
    top, *bottom = (size for _, size in _parts(unit))
    return top / bottom[0] if bottom else top


def _share_of(unit: str) -> str:
    """What a share is stated to be of: "mass", or "volume", which for a gas is also moles. Empty if it is not."""
    common = common_unit(unit)
    if not common or dimension(common):
        return ""
    if "/" in common:
        return {"mass": "mass", "volume": "volume", "amount": "volume"}.get(_parts(common)[0][0], "")
    kinds = (("volume", _BY_VOLUME), ("mass", _BY_MASS))
    return next((kind for kind, words in kinds if re.search(rf"(?i)(?:^|[^a-z]|pp[mb])(?:{words})(?![a-z])", unit)), "")
