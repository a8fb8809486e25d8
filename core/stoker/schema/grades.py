"""Giving each prediction a class, by limits in a TOML file.

Each table of the file is a class, the best first, and each of its keys is a target:

    [A1]
    ash = { max = 0.7, unit = "%", basis = "dry" }

A limit with no unit or basis has the model's. A basis is converted with the model's own predictions of moisture and
ash, and their intervals. Moisture with no stated basis counts as a share of the moist fuel. A limit that cannot be
converted is refused.
"""

import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from stoker import fuels
from stoker.runtime import Array, Column, StokerError, did_you_mean
from stoker.runtime.bases import AS_RECEIVED, DRY, SOLID_BASES, basis_factor, fraction
from stoker.runtime.headers import key_of, readings
from stoker.runtime.locating import locate
from stoker.schema.units import convert

UNCERTAIN, OFF_SPEC = "uncertain", "off-spec"
_KEYS = ("min", "max", "unit", "basis")
_EXAMPLE = 'NAME = { max = 0.7, unit = "%", basis = "dry" }'
# These only dilute with moisture and ash. Hydrogen, oxygen and a net heating value take a correction for the water.
_DILUTED = {key_of(name) for name in (*fuels.HHV_SPELLINGS, "carbon")}
_DILUTED_PARTS = ("ash", "proximate", "minor", "trace")

Predictions: TypeAlias = Mapping[str, Any] | pd.DataFrame


@dataclass(frozen=True)
class _Limit:
    """The least and the greatest value of a target, in the model's unit and on the limit's own `basis`."""

    column: Column
    least: float
    most: float
    basis: str
    """Empty if it is the model's."""
    words: str


@dataclass(frozen=True)
class Limits:
    """Classes, the best first, with their limits on a model's targets. Make one with `Limits.read`."""

    classes: Mapping[str, Sequence[_Limit]]
    targets: Sequence[Column]
    notes: Sequence[str]
    """What was converted or assumed."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], targets: Sequence[Column]) -> Self:
        """Read the TOML file at `path` for a model with these `targets`.

        Raises:
            StokerError: The file is not valid, limits something that the model does not predict, or has a unit or
                basis that cannot be converted.
        """
        try:
            tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise StokerError(f"Cannot read the limits in {path}: {getattr(error, 'strerror', error)}.") from error
        if not tables or not all(isinstance(table, dict) and table for table in tables.values()):
            raise StokerError(f"{path} must have a [CLASS] heading for each class, over lines like {_EXAMPLE}")
        if taken := {UNCERTAIN, OFF_SPEC, "class", "class_note"} & {*tables, *(column.name for column in targets)}:
            raise StokerError(f"Grading uses the word {taken.pop()!r}, so no class or target can have that name.")
        classes, notes = {}, list[str]()
        for name, table in tables.items():
            try:
                classes[name] = [_read_limit(key, given, targets, notes) for key, given in table.items()]
            except StokerError as error:
                raise StokerError(f"In {path}, class {name}: {error}") from error
        return cls(classes, targets, list(dict.fromkeys(notes)))

    def grade(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """`predictions` with the columns `class` and `class_note`, and with `attrs["lot"]` and `attrs["notes"]`."""
        graded = predictions.assign(**self.classify(predictions))
        graded.attrs |= {"lot": self.lot(graded), "notes": list(self.notes)}
        return graded

    def classify(self, predictions: Predictions) -> dict[str, Array]:
        """Each row's `class` and `class_note`.

        A row has the best class whose limits hold for the whole of its intervals, if every better one is ruled out.
        """
        inside = np.asarray(predictions["in_domain"], dtype=bool)
        grades, notes = (np.full(len(inside), text, dtype=object) for text in (OFF_SPEC, ""))
        possible, crossed = (np.full(len(inside), "", dtype=object) for _ in range(2))
        searching = np.ones(len(inside), dtype=bool)
        for name, limits in self.classes.items():
            checks = [(limit, *self._check(limit, predictions)) for limit in limits]
            met = np.all([met for _, met, _ in checks], axis=0)
            candidate = searching & ~np.any([broken for _, _, broken in checks], axis=0)
            for limit, holds, broken in reversed(checks):
                notes[searching & broken] = f"not {name}, which needs {limit.words}"
                crossed[candidate & ~holds & (possible == "")] = limit.words
            possible[candidate] += f"{name} or "
            grades[candidate & met] = name
            searching &= ~(candidate & met)
        doubtful = crossed != ""
        possible[searching] += f"{OFF_SPEC} or "
        notes[doubtful] = [
            f"{classes.removesuffix(' or ')}: the interval crosses the limit, {words}"
            for classes, words in zip(possible[doubtful], crossed[doubtful], strict=True)
        ]
        notes[~inside] = "outside the model's domain, where its intervals do not hold"
        notes[blank := np.isnan(np.asarray(predictions[self.targets[0].name], dtype=float))] = "no prediction"
        grades[doubtful | ~inside | blank] = UNCERTAIN
        return {"class": grades, "class_note": notes}

    def lot(self, graded: pd.DataFrame) -> list[dict[str, Any]]:
        """For each class, and for "off-spec" and "uncertain", the `count` and the `share` of the `graded` rows."""
        counts = {name: int((graded["class"] == name).sum()) for name in (*self.classes, OFF_SPEC, UNCERTAIN)}
        return [{"class": name, "count": count, "share": count / max(len(graded), 1)} for name, count in counts.items()]

    def _check(self, limit: _Limit, predictions: Predictions) -> tuple[Array, Array]:
        """Whether each row surely meets the limit, and whether it surely breaks it."""

        def ends(column: Column) -> list[Array]:
            return [np.asarray(predictions[f"{column.name}_{end}"], dtype=float) for end in ("low", "high")]

        values = ends(limit.column)
        if limit.basis:
            # The moisture and the ash are predictions too, so every pairing of their ends is tried.
            parts = [column for column in self.targets if _part(column) in ("moisture", "ash")]
            values = [
                _on_basis(limit.column, value, limit.basis, list(zip(parts, corner, strict=True)))
                for value, *corner in product(values, *map(ends, parts))
            ]
        low, high = np.min(values, axis=0), np.max(values, axis=0)
        return (limit.least <= low) & (high <= limit.most), (high < limit.least) | (limit.most < low)


def lot_summary(lot: Sequence[Mapping[str, Any]]) -> str:
    """The counts in `lot`, which is `attrs["lot"]` of a graded table, as a sentence."""
    shares = ", ".join(f"{each['count']:,} {each['class']} ({each['share']:.0%})" for each in lot)
    return f"The lot of {sum(each['count'] for each in lot):,}: {shares}."


def _read_limit(key: str, given: Any, targets: Sequence[Column], notes: list[str]) -> _Limit:
    column = next((column for column, place in zip(targets, locate(targets, [key]), strict=True) if place), None)
    if column is None:
        names = [each.name for each in targets]
        raise StokerError(
            f"the model does not predict {key!r}.{did_you_mean(key, names)} Its targets are {', '.join(names)}. "
            "Train it on that too, or remove the limit."
        )
    least, most = _bounds(key, given)
    in_key = readings(key)[0]
    unit, basis = given.get("unit", in_key.unit), _basis(given.get("basis", "")) or ", ".join(in_key.bases)
    if (not unit and column.unit) or (not basis and column.basis):
        notes.append(f"A limit on {column.name} that states no unit or basis is taken as {column.label}.")
    way = convert(unit, column.unit, column.called) if unit and column.unit else None if unit else (1.0, 0.0)
    if way is None:
        raise StokerError(
            f"the limit on {key} is in {unit}, and the model's values are in {column.unit or 'no stated unit'}. "
            "Give it as the model's values are, and leave out its unit."
        )
    ends = [f"{word} {value:g}" for word, value in (("at least", least), ("at most", most)) if math.isfinite(value)]
    words = " ".join(filter(None, (column.name, " and ".join(ends), unit or column.unit, basis)))
    if way != (1.0, 0.0):
        notes.append(f"The limits on {column.name} were converted from {unit} to {column.unit}.")
    own = _own_basis(column)
    if basis not in ("", own):
        fuel = [(each, np.zeros(1)) for each in targets if _part(each) in ("moisture", "ash")]
        _on_basis(column, np.zeros(1), basis, fuel)
        notes.append(f"The predictions of {column.name} were converted from {own} to {basis} for grading.")
    elif basis and not column.basis:
        notes.append(f"The model's {column.name} states no basis, and is taken to be {own}.")
    return _Limit(column, least * way[0] + way[1], most * way[0] + way[1], "" if basis == own else basis, words)


def _bounds(key: str, given: Any) -> tuple[float, float]:
    if not isinstance(given, dict) or not given.keys() & {"min", "max"}:
        raise StokerError(f"{key} needs a min or a max, as in {_EXAMPLE}")
    for name, value in given.items():
        if name not in _KEYS:
            raise StokerError(f"{key} has {name!r}. Use only {', '.join(_KEYS)}.")
        is_number = type(value) in (int, float) and math.isfinite(value)
        if not (is_number if name in ("min", "max") else isinstance(value, str)):
            kind = "a number with no quotes" if name in ("min", "max") else "text in quotes"
            raise StokerError(f"the {name} of {key} must be {kind}, and is {value!r}.")
    least, most = given.get("min", -math.inf), given.get("max", math.inf)
    if least > most:
        raise StokerError(f"the min of {key} is above its max.")
    return least, most


def _basis(text: str) -> str:
    """The usual words for a basis that is spelt as in a header, such as "db" or "wet"."""
    return ", ".join(readings(f"value [%, {text}]")[0].bases) or text.strip()


def _part(column: Column) -> str:
    """Older models' targets have no `part`."""
    return column.part or (key if (key := key_of(column.name)) in ("moisture", "ash") else "")


def _own_basis(column: Column) -> str:
    """Moisture is a share of the moist fuel, unless its header or a value over 100% says otherwise."""
    if column.basis or _part(column) != "moisture":
        return column.basis
    return DRY if fraction(column, np.array(column.span[1])) > 1 else AS_RECEIVED


def _on_basis(column: Column, values: Array, basis: str, parts: Sequence[tuple[Column, Array]]) -> Array:
    """`values` of a target on another basis, given values of the model's moisture and ash in `parts`."""
    own, part, factor = _own_basis(column), _part(column), None
    fuel = {_part(each): (fraction(each, given), _own_basis(each)) for each, given in parts}
    fuel |= {part: (fraction(column, values), own)} if part in fuel else {}
    diluted = part in _DILUTED_PARTS or key_of(column.name) in _DILUTED
    if {own, basis} <= set(SOLID_BASES) and (diluted or (part == "moisture" and {own, basis} == {DRY, AS_RECEIVED})):
        factor = basis_factor(own, basis, fuel)
    if factor is None:
        remedy = "A conversion needs a model that predicts the moisture and the ash too. " * bool(diluted and own)
        raise StokerError(
            f"the limit on {column.name} is on the basis {basis!r}, and the model's values are "
            f"{f'on {own!r}' if own else 'on no stated basis'}. {remedy}Give the limit as the model's values are."
        )
    return values * factor
