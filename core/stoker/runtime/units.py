"""The units that process tables commonly use, so that a saved model converts them without Pint.

Training and prediction ask Pint about any other unit, and a test holds this table to Pint's definitions.
"""

import re
from functools import lru_cache

# By dimension: each unit's size in SI units, then its other spellings.
_SIZES: dict[str, dict[str, tuple[float, str]]] = {
    "": {"%": (0.01, "percent pct"), "fraction": (1.0, "frac"), "ppm": (1e-6, "")},
    "temperature": {
        "degC": (1.0, "°c c oc celsius degreec degreesc degreescelsius"),
        "K": (1.0, "°k degk kelvin"),
        "degF": (5 / 9, "°f f of fahrenheit degreef degreesf"),
    },
    "time": {
        "s": (1.0, "sec secs second seconds"),
        "min": (60.0, "mins minute minutes"),
        "h": (3600.0, "hr hrs hour hours"),
        "day": (86400.0, "d days"),
    },
    "mass": {"mg": (1e-6, ""), "g": (1e-3, ""), "kg": (1.0, ""), "t": (1e3, "tonne"), "lb": (0.45359237, "")},
    "energy": {
        "J": (1.0, ""),
        "kJ": (1e3, ""),
        "MJ": (1e6, ""),
        "GJ": (1e9, ""),
        "cal": (4.1868, ""),  # The International Table's, which fuel standards use.
        "kcal": (4186.8, ""),
        "Btu": (1055.056, ""),
        "kWh": (3.6e6, ""),
        "MWh": (3.6e9, ""),
    },
    "volume": {"m3": (1.0, ""), "Nm3": (1.0, "m3n mn3"), "L": (1e-3, "nl dm3"), "cm3": (1e-6, "ml cc")},
    "length": {"µm": (1e-6, "um"), "mm": (1e-3, ""), "cm": (1e-2, ""), "m": (1.0, "")},
    "pressure": {
        "Pa": (1.0, ""),
        "kPa": (1e3, ""),
        "MPa": (1e6, ""),
        "mbar": (100.0, "hpa"),
        "bar": (1e5, ""),
        "atm": (101325.0, ""),
        "psi": (6894.757293168, ""),
    },
    "rotation": {"rpm": (1 / 60, "rev/min r/min 1/min"), "rph": (1 / 3600, "rev/h r/h 1/h")},
    "amount": {"mol": (1.0, ""), "kmol": (1e3, "")},
}
_ZEROS = {"degC": 273.15, "degF": 459.67 * 5 / 9}
_UNITS = {unit: (dimension, size) for dimension, units in _SIZES.items() for unit, (size, _) in units.items()}
_SPELLINGS = {
    spelling.casefold(): unit
    for units in _SIZES.values()
    for unit, (_, others) in units.items()
    for spelling in (unit, *others.split())
}
_KIND = r"(?:by\s*)?(?:wt|weight|mass|vol|volume|mole?|w/w|v/v|m/m|wt/wt|[wv])\.?"
PERCENT = rf"(?:(?<![a-z]){_KIND}[\s_-]*)?%(?:[\s_]*{_KIND}(?![a-z]))?"
_SUBSTANCE = re.compile(r"[\s_-]*(?:of\s+)?(?:biom(?:ass)?|fuel|feed(?:stock)?|(?:syn)?gas|steam|air|char)\b")
_CONFUSED = (
    ("degC", "K", "degF"),
    ("s", "min", "h"),
    ("%", "fraction"),
    ("MJ/kg", "kJ/kg", "kcal/kg", "Btu/lb"),
    ("MJ/Nm3", "kJ/Nm3", "kcal/Nm3"),
    ("kg/m3", "g/cm3"),
    ("bar", "kPa", "Pa"),
)


@lru_cache(maxsize=1024)
def common_unit(text: str) -> str:
    """The usual spelling of a unit in the table, or of the ratio of two; empty for any other text."""
    text = text.strip().casefold()
    if re.fullmatch(PERCENT, text):
        return "%"
    text = re.sub(rf"^{_KIND}\s*(?=frac)", "", _SUBSTANCE.sub("", text))
    text = re.sub(r"[\s·*.]+([a-z]+)\^?[-−](?:1|(3))$", r"/\1\2", text).replace(" per ", "/")
    text = re.sub(r"[\s.^]|\*\*", "", text)
    if text in _SPELLINGS:
        return _SPELLINGS[text]
    parts = [_SPELLINGS.get(part, "") for part in text.split("/")]
    return "/".join(parts) if len(parts) == 2 and all(parts) else ""


@lru_cache(maxsize=1024)
def conversion(source: str, target: str) -> tuple[float, float] | None:
    """(scale, offset) such that `value * scale + offset` is in `target`; None if the table has no way.

    An empty unit is a plain number.
    """
    if source.casefold() == target.casefold():
        return 1.0, 0.0
    source, target = common_unit(source or "fraction"), common_unit(target or "fraction")
    if not source or not target or dimension(source) != dimension(target):
        return None
    size = _size(target)
    return _size(source) / size, (_ZEROS.get(source, 0.0) - _ZEROS.get(target, 0.0)) / size


def dimension(unit: str) -> str:
    """What a common unit measures, such as "energy/mass"; empty for a plain number."""
    top, *bottom = (_UNITS[part][0] for part in unit.split("/"))
    return "" if bottom == [top] else "/".join([top, *bottom])


def confusable(unit: str) -> list[str]:
    """The other units in which people commonly record the same thing."""
    unit = common_unit(unit or "fraction")
    return [other for units in _CONFUSED if unit in units for other in units if other != unit]


def _size(unit: str) -> float:
    top, *bottom = (_UNITS[part][1] for part in unit.split("/"))
    return top / bottom[0] if bottom else top
