"""From a caller's named columns to a model's input matrix, with a note for each bad or converted cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .bases import SOLID_BASES, basis_factor, dry_by_sums, exclude_moisture, fuel_of, open_sums
from .blanks import drop_codes, fill_blanks
from .cells import as_numbers, parse_text_columns, stored_numbers
from .columns import Column
from .errors import StokerError
from .headers import key_of, misspells, readings
from .locating import Place, locate
from .notes import Notes
from .parts import Array
from .texts import distinct_texts, label_key
from .units import common_unit, confusable, conversion, dimension, is_difference, milli_for_mega

_PLAIN_DISTINCT_VALUES = 3
_PLAIN_SHARE = 0.9
_SHOWN_CHARACTERS = 40
_HUGE = 1e300
_COLDEST = 70.0
"""In kelvin. Less is below liquid nitrogen, and so is a difference."""


class UnknownUnitError(StokerError):
    """The runtime's own units cannot convert a column; Pint still may."""


def take_inputs(
    inputs: Sequence[Column],
    table: Mapping[Any, Any],
    notes: Notes,
    targets: Sequence[Column] = (),
    constants: Sequence[Column] = (),
) -> Array:
    """(rows, inputs) in the model's units and bases, with NaN for gaps and positions for categories.

    The `targets` keep their own columns from being taken for inputs. `constants` are the inputs that never
    varied in training: a row that differs in one is outside the domain.
    """
    plan = _plan(tuple(inputs), tuple(constants), tuple(targets), tuple(table))
    numeric = [p.header for c, p in zip(plan.columns, plan.places, strict=True) if p and c.categories is None]
    numbers = {header: stored_numbers(table[header]) for header in numeric}
    if typed := [header for header, values in numbers.items() if values is None]:
        table = parse_text_columns(table, typed)  # A header may gain its cells' unit.
        plan = _plan(tuple(inputs), tuple(constants), tuple(targets), tuple(table))
    # Column by column in memory: NumPy is several times slower along short rows.
    x = np.empty((len(notes.text), len(plan.columns)), order="F")
    everywhere = np.ones(len(x), dtype=bool)
    for j, (column, place) in enumerate(zip(plan.columns, plan.places, strict=True)):
        if place is None:
            x[:, j] = np.nan
            continue
        if column.categories is not None:
            x[:, j] = _codes(column, table[place.header], notes)
            continue
        values = numbers.get(place.header)
        x[:, j] = _readable(column, table[place.header], notes) if values is None else values
        drop_codes(column, x[:, j], notes)
        if j in plan.conversions:
            x[:, j], note = in_models_unit(column, x[:, j], place.unit, plan.conversions[j])
            notes.add(everywhere, note)
    fill_blanks(plan.columns, x, notes)
    if plan.rebased:
        _rebase(plan, x, notes)
    for basis, rows in dry_by_sums(plan.columns, x).items():
        notes.add(rows, f"analysis converted to dry, as it sums to 100% {basis}")
    for rows, texts in open_sums(plan.columns, x):
        notes.add(rows, texts, outside=True)

    strange = (x < plan.spans[0]) | (x > plan.spans[1])
    for j in np.flatnonzero(strange.any(axis=0)).tolist():
        column, place = plan.columns[j], plan.places[j]
        _check_outside_span(column, place and place.header, x[:, j], notes)
        if j >= len(inputs):
            notes.add(strange[:, j], f"{column.name} was {column.span[0]:g} throughout training", outside=True)
    return x[:, : len(inputs)]


def in_models_unit(column: Column, values: Array, unit: str, way: tuple[float, float]) -> tuple[Array, str]:
    """Values in `unit` after the conversion `way`, and a note. Their size settles what the unit's name leaves open."""
    (scale, offset), given = way, np.abs(values[np.isfinite(values) & (values != 0)])
    typical, trained = np.median(given) if len(given) else np.nan, max(map(abs, column.span))
    if other := milli_for_mega(unit):
        other_scale, _ = conversion(other, column.unit) or way
        if 1e-3 * trained < typical * other_scale < 1e3 * trained:
            return values * other_scale, f"{column.name} in {unit} is read as {other}, by its size"
    in_kelvin = trained if common_unit(column.unit) == "K" else typical if common_unit(unit) == "K" else np.nan
    as_difference = offset and in_kelvin < _COLDEST and not column.spellings
    note = f"{column.name} converted from {unit} to {column.unit or 'a plain number'}"
    return (values * scale, f"{note}, as a difference") if as_difference else (values * scale + offset, note)


def known_labels(header: str, labels: Sequence[str], table: Mapping[Any, Any]) -> Array | None:
    """Whether each row has one of `labels` under `header`; None if the table has no such column."""
    found = header if header in table else next((h for h in table if key_of(str(h)) == key_of(header)), None)
    if found is None:
        return None
    known = set(map(label_key, labels))
    texts, index = distinct_texts(table[found])
    return np.array([label_key(text) in known for text in texts], dtype=bool)[index]


@dataclass(frozen=True)
class _Plan:
    """What the headers alone decide, which a server's requests mostly repeat."""

    columns: Sequence[Column]
    places: Sequence[Place | None]
    conversions: Mapping[int, tuple[float, float]]
    rebased: Sequence[int]
    spans: Array


@lru_cache(maxsize=64)
def _plan(
    inputs: tuple[Column, ...], constants: tuple[Column, ...], targets: tuple[Column, ...], headers: tuple[Any, ...]
) -> _Plan:
    columns = (*inputs, *constants)
    places = locate((*columns, *targets), headers)
    absent = [column for column, place in zip(inputs, places, strict=False) if place is None]
    if needed := [column for column in absent if column.required or len(absent) == len(inputs)]:
        taken = {place.header for place in places if place}
        raise StokerError(_absence_message(needed, [str(header) for header in headers if header not in taken]))
    conversions, rebased = {}, []
    for j, (column, place) in enumerate(zip(columns, places, strict=False)):
        if place is None or column.categories is not None:
            continue
        found = conversion(place.unit, column.unit, column.called)
        if found is None:
            raise UnknownUnitError(
                f"The column {str(place.header)!r} is in {place.unit}, which cannot be converted to the model's "
                f"{column.label}. Give it in {column.unit or 'no unit'}."
            )
        if found != (1.0, 0.0):
            conversions[j] = found
        if place.basis != column.basis and (column.basis or (place.basis == "dry" and column.part == "moisture")):
            rebased.append(j)
    spans = np.array([column.span for column in columns]).clip(-_HUGE, _HUGE)
    rounding = 1e-9 * np.abs(spans) * (-1, 1)
    return _Plan(columns, places[: len(columns)], conversions, rebased, (spans + rounding).T)


def _absence_message(needed: Sequence[Column], others: Sequence[str]) -> str:
    names, hints = [], ""
    for column in needed[:12]:
        renamed = column.header not in (column.name, column.label)
        names.append(column.label + f" ({column.header!r} in training)" * renamed)
        if header := nearest_header(column, others):
            hints += f" Did you mean {header!r} for {column.name}? Then rename it."
    them = "it" if len(needed) == 1 else "them"
    return f"The model needs {', '.join(names)}, which the data lacks. Add {them}.{hints}"


def nearest_header(column: Column, headers: Sequence[str]) -> str:
    """The header that misspells a column's name or training header, to suggest; empty if none does."""
    own = [text for text in (column.header, column.name) if text]

    def is_near(header: str) -> bool:
        key = readings(header)[0].key
        cut_short = column.required and len(key) > 2 and any(key_of(text).startswith(key) for text in own)
        return cut_short or any(misspells(header, text) for text in own)

    return next(filter(is_near, headers), "")


def _rebase(plan: _Plan, x: Array, notes: Notes) -> None:
    bases = [place.basis if place else column.basis for column, place in zip(plan.columns, plan.places, strict=True)]
    given = {column.part for column, place in zip(plan.columns, plan.places, strict=True) if place}
    fuel = {part: each for part, each in fuel_of(plan.columns, x, bases).items() if part in given}
    notes.add(exclude_moisture(plan.columns, x, bases), "the elements included the moisture's share, now taken out")
    converted: dict[tuple[str, str], list[str]] = {}
    for j in plan.rebased:
        column, wanted = plan.columns[j], plan.columns[j].basis or SOLID_BASES[0]
        unit = common_unit(column.unit)
        per_mass = column.role == "feedstock" and unit != "" and dimension(unit) in ("", "energy/mass")
        factor = basis_factor(bases[j], wanted, fuel) if per_mass else None
        if factor is None:
            remedy = "Convert it" + ", or add the moisture and ash on that basis, if the model reads them" * per_mass
            raise StokerError(
                f"The data gives {column.name} as {bases[j]}, and the model needs it as {wanted}. {remedy}."
            )
        lost = ~np.isnan(x[:, j]) & np.isnan(factor)
        notes.add(lost, f"{column.name} cannot be converted from {bases[j]} without moisture or ash", blank=True)
        x[:, j] *= factor
        converted.setdefault((bases[j], wanted), []).append(column.name)
    for (source, target), names in converted.items():
        notes.add(~notes.blank, f"{', '.join(names)} converted from {source} to {target}")


def _check_outside_span(column: Column, header: Any, values: Array, notes: Notes) -> None:
    """For a column with values beyond the training range: refuse another unit, and blank what is impossible."""
    for unit, suspect in refuse_other_unit(column, header, values)[:1]:
        notes.add(suspect, f"is {column.name} in {unit}?")
    low, high = column.limits
    impossible = (values < min(low, column.span[0])) | (values > max(high, column.span[1])) | np.isinf(values)
    notes.add(impossible, [f"{column.name} {value:g} is impossible" for value in values[impossible]], blank=True)


def refuse_other_unit(column: Column, header: Any, values: Array) -> list[tuple[str, Array]]:
    """Refuse values that are plainly in another unit. A value or two may be extrapolation: give their masks by unit."""
    suspects = _other_units(column, values)
    for unit, suspect in suspects[:1]:
        given = values[np.isfinite(values)]
        if suspect.sum() >= _PLAIN_SHARE * len(given) and len(np.unique(values[suspect])) >= _PLAIN_DISTINCT_VALUES:
            trained = f"{column.span[0]:g} to {column.span[1]:g} {column.unit}".rstrip()
            renaming = f"name the column '{column.name} [{unit}]' to have them converted"
            remedy = renaming if column.unit or column.spellings else "convert them"
            raise StokerError(
                f"The column {str(header)!r} holds {given.min():g} to {given.max():g}, and the model was trained on "
                f"{trained}. These values look like {unit}: {remedy}."
            )
    return suspects


def _other_units(column: Column, values: Array) -> list[tuple[str, Array]]:
    """Each unit that would bring values from far outside into the training range, with their mask, likeliest first."""
    (low, high), unit, name = column.span, column.unit, column.name
    margin = 0.25 * (high - low)
    if not np.isfinite(margin):
        return []
    pairs = [(other, unit) for other in confusable(unit)]
    if not unit:
        is_temperature = key_of(name) == "t" or "temp" in name.lower()
        pairs += [("K", "degC"), ("degC", "K")] if is_temperature else [("fraction", "%")]
    found, outside = [], (values < low) | (values > high)
    values = values[outside]
    for other, own in pairs:
        scale, offset = conversion(other, own) or (1.0, 0.0)
        if offset and is_difference(column.called):
            continue
        converted = values * scale + offset
        if offset:
            mask = ((values < low - margin / 5) | (values > high + margin / 5)) & (converted >= low - margin)
        else:
            mask = ((values < low / 3) | (values > high * 3)) & (values > 0) & (converted >= max(low - margin, low / 2))
        mask &= converted <= high + margin
        if mask.any():
            suspect = outside.copy()
            suspect[outside] = mask
            found.append((other, suspect))
    return sorted(found, key=lambda each: -each[1].sum())


def _readable(column: Column, cells: Any, notes: Notes) -> Array:
    """The numbers among `cells`. A row whose cell is no number gets no prediction."""
    values, unreadable = as_numbers(cells)
    where = np.zeros(len(values), dtype=bool)
    where[list(unreadable)] = True
    texts = [f"{column.name} {text[:_SHOWN_CHARACTERS]!r} is not a number" for text in unreadable.values()]
    notes.add(where, texts, blank=True)
    return values


def _codes(column: Column, cells: Any, notes: Notes) -> Array:
    known: dict[str, float] = {label_key(label): code for code, label in enumerate(column.categories or ())}
    known[""] = np.nan
    texts, index = distinct_texts(cells)
    codes = np.array([known.get(label_key(text), -1) for text in texts], dtype=float)[index]
    said = np.array([f"{column.name} {text[:_SHOWN_CHARACTERS]!r} was not in training" for text in texts], object)
    unseen = codes == -1
    notes.add(unseen, said[index[unseen]], outside=True)
    return codes
