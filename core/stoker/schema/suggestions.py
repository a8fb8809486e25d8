"""Guessing what unrecognised headers mean, to offer the options that would say so. In doubt there is no offer."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from stoker.declare.process import Input, Quantity
from stoker.read import Table
from stoker.runtime.headers import key_of, misspells, readings, words_of
from stoker.runtime.units import common_unit, dimension
from stoker.schema.matching import keys_of
from stoker.schema.meaning import is_categorical, own_name
from stoker.schema.units import usual_share

_IDLE_WORDS = {"mean", "avg", "average", "measured", "meas", "actual", "set", "setpoint", "sp", "pv", "total", "level"}
"""They leave a name's meaning as it is."""
_ELSEWHERE = {"ambient", "room", "air", "steam", "water", "inlet", "outlet", "in", "out", "exit", "drying", "cooling"}
"""With one of these, a required setting's name is that of some other reading."""


def suggest_columns(table: Table, headers: Sequence[str], missing: Sequence[Quantity]) -> dict[str, str]:
    """By header, the name of a missing quantity that it spells nearly, where the values fit and nothing else does."""
    pairs = [
        (likeness, header, quantity.name)
        for header, cells in ((header, table.frame[header]) for header in headers)
        for quantity in missing
        if _could_hold(cells, header, quantity) and (likeness := _likeness(own_name(table, header), quantity))
    ]
    found: dict[str, str] = {}
    for level in sorted({likeness for likeness, _, _ in pairs}, reverse=True):
        nearer = {each for likeness, *pair in pairs if likeness > level for each in enumerate(pair)}
        level_pairs = [pair for likeness, *pair in pairs if likeness == level and nearer.isdisjoint(enumerate(pair))]
        counts = Counter(each for pair in level_pairs for each in enumerate(pair))
        found |= {header: name for header, name in level_pairs if counts[0, header] == counts[1, name] == 1}
    return found


def _likeness(header: str, quantity: Quantity) -> int:
    """3 for a slip or an idle word, 2 for a short form, 1 for a hint at a required setting, and otherwise 0."""
    reading, spellings = readings(header)[0], (quantity.name, *quantity.spellings)
    words = words_of(reading.name)
    bare = key_of(" ".join(word for word in words if word not in _IDLE_WORDS))
    initial = reading.key[:1]
    alike = [spelling for spelling in spellings if spelling[:1].casefold() == initial]
    if (len(bare) > 1 and bare in keys_of(quantity)) or any(misspells(header, spelling) for spelling in alike):
        return 3
    phrases = [phrase for phrase in map(words_of, alike) if len(phrase) > 1 and min(map(len, phrase)) > 2]
    if any(
        len(p) == len(words) and all(len(w) > 2 and f.startswith(w) for f, w in zip(p, words, strict=True))
        for p in phrases
    ):
        return 2
    if not isinstance(quantity, Input) or quantity.role != "operator" or not quantity.usual:
        return 0
    if reading.name.isupper() and any(reading.key == "".join(word[0] for word in phrase) for phrase in phrases):
        return 2
    if not quantity.required or not _ELSEWHERE.isdisjoint(words):
        return 0
    if len(reading.key) > 2 and key_of(quantity.name).startswith(reading.key):
        return 2
    measured = common_unit(reading.unit) and dimension(common_unit(reading.unit))
    return int(bool(measured) or not keys_of(quantity).isdisjoint(word for word in words if len(word) > 3))


def _could_hold(cells: pd.Series, header: str, quantity: Quantity) -> bool:
    unit = readings(header)[0].unit
    if is_categorical(quantity) or cells.dtype.kind != "f":
        return is_categorical(quantity) and cells.dtype.kind != "f"
    units = [unit or quantity.unit, *["K"] * (not unit and quantity.unit == "degC")]
    return any(usual_share(quantity, cells.to_numpy(), each) >= 0.9 for each in units)
