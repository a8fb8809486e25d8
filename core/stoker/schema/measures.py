"""A column's values with what a model must remember of it: unit, basis, bounds and categories.

An impossible value counts as a gap, but a percentage within 0.9 points of its bounds is kept, and so is a target up to
10% over its bound. Fractions among percentages are multiplied by 100 where the quantity is usually 10% or more.
Otherwise they are kept, since they may be true.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stoker.declare.process import Input, Process, Quantity, Target
from stoker.fuels import part_of
from stoker.read import Table
from stoker.read.findings import listed, option, row_list
from stoker.runtime import Column
from stoker.runtime.bases import DRY, diluent_of, solid_and_mixture, stated_bases
from stoker.runtime.cells import FIGURES, read_cell
from stoker.runtime.formula import evaluate
from stoker.runtime.parts import Array
from stoker.runtime.texts import label_key
from stoker.runtime.units import common_unit, conversion
from stoker.schema.labels import excluding, ignoring, labels_of
from stoker.schema.meaning import Meaning, is_categorical, numbers_in
from stoker.schema.remarks import Remarks
from stoker.schema.units import convert, likelier_units

_TRACE = re.compile(r"traces?|tr\.?|b\.?d\.?l?\.?|<? ?(?:lod|loq|m?dl)|#[a-z/0]+[!?]", re.IGNORECASE)
"""Below detection, or a spreadsheet's error value."""
_LARGEST_FRACTION, _LEAST_PERCENTAGE = 1.2, 10.0


@dataclass
class Measure:
    """One column's values and meaning. Its remarks reach the user only if the column is used."""

    column: Column
    values: Array
    quantity: Quantity
    stated: str = ""
    """The basis that its header or the user states."""
    why: str = ""
    remarks: Remarks = field(default_factory=Remarks)
    blanks_are_gaps: bool = False
    """Whether the user has said so."""

    @property
    def declared(self) -> Array:
        """The values in the process's unit."""
        return self.values * self.column.to_declared[0] + self.column.to_declared[1]

    @property
    def called(self) -> str:
        return repr(self.column.header) if self.column.header else self.column.name

    def stating(self, meaning: str) -> str:
        """The option by which the user states this column's unit or basis."""
        return option("--column", f"{self.column.header}={self.column.name} [{meaning}]")

    def keep(self, rows: Array) -> None:
        """Keep only the rows of a mask, and the categories that they have."""
        self.values = self.values[rows]
        if self.column.categories is not None:
            seen = np.unique(self.values[~np.isnan(self.values)])
            self.values = np.where(np.isnan(self.values), np.nan, np.searchsorted(seen, self.values))
            self.change(categories=[self.column.categories[int(code)] for code in seen])

    def change(self, **fields: object) -> None:
        self.column = replace(self.column, **fields)  # type: ignore[arg-type]


def measure_all(
    process: Process, table: Table, meanings: Sequence[Meaning], missing: Mapping[str, Sequence[float]] = {}
) -> dict[str, Measure]:
    """By name, each column's values in the file's own unit.

    What is unreadable or impossible is a gap, and so are the numbers that `missing` lists for a header.
    """
    measures = {}
    numbers = {m.header: numbers_in(table, m.header) for m in meanings if not is_categorical(m.quantity)}
    coded = {header: np.isin(numbers[header], codes) for header, codes in missing.items() if header in numbers}
    for header, found in coded.items():
        numbers[header][found] = np.nan
    fractions = _given_as_fractions([m for m in meanings if m.header in numbers], numbers)
    for meaning in meanings:
        values, is_fraction = numbers.get(meaning.header), meaning.header in fractions
        measure = _categorical(table, meaning) if values is None else _numeric(table, meaning, values, is_fraction)
        measure.change(spellings=list(meaning.spellings))
        if meaning.header in missing:
            _keep_codes(measure, missing[meaning.header], table.rows[coded.get(meaning.header, slice(0))])
        measures[meaning.quantity.name] = measure
    return measures


def _keep_codes(measure: Measure, codes: Sequence[float], rows: Array) -> None:
    numbers = [code for code in codes if not math.isnan(code)]
    measure.blanks_are_gaps = len(numbers) < len(codes)
    if numbers and measure.column.categories is not None:
        measure.remarks.refuse(f"{measure.called} holds labels, and only a number can be a code. Empty those cells.")
    elif numbers:
        measure.change(missing=numbers)
        where = row_list(rows) if len(rows) else "no row has one"
        texts = listed(f"{code:.10g}" for code in numbers)
        measure.remarks.note(f"In {measure.called}, a value of {texts} counts as a gap ({where}).", rows)


def derive(target: Target, measures: Mapping[str, Measure], rows: Array) -> Measure:
    values = evaluate(target.formula, {name: measure.declared for name, measure in measures.items()})
    levelled = (solid_and_mixture(measure.column.basis)[1] for measure in measures.values())
    basis = next(filter(None, levelled), "") if diluent_of(target.basis) else ""
    column = replace(column_of(target, "", target.unit, basis or target.basis), spellings=list(target.spellings))
    measure = Measure(column, values, target, why=f"derived as {target.formula}")
    measure.remarks.note(f"{target.name} is derived as {target.formula}.")
    _drop_impossible(measure, rows)
    return measure


def column_of(quantity: Quantity, header: str, unit: str, basis: str) -> Column:
    scale, offset = (
        (1.0, 0.0) if type(quantity) is Quantity else convert(unit, quantity.unit, quantity.name) or (1.0, 0.0)
    )
    ends = zip(quantity.bounds, (-math.inf, math.inf), strict=True)
    bounds = [open_end if bound is None else float(f"{(bound - offset) / scale:.12g}") for bound, open_end in ends]
    role, required = (quantity.role, quantity.required) if isinstance(quantity, Input) else ("operator", False)
    column = Column(quantity.name, header, unit, basis, bounds, [scale, offset], role=role, required=required)
    column = replace(column, repeatability=getattr(quantity, "repeatability", 0.0) / scale)
    return replace(column, part=part_of(quantity), water_share=getattr(quantity, "water_share", 0.0))


def range_text(ends: Sequence[float]) -> str:
    """Such as "0 to 100" or "0 or more"; empty if both ends are open."""
    low, high = ends
    if math.isinf(low):
        return "" if math.isinf(high) else f"up to {high:.5g}"
    return f"{low:.5g} or more" if math.isinf(high) else f"{low:.5g} to {high:.5g}"


def matrix_of(measures: Sequence[Measure], rows: int) -> Array:
    return np.column_stack([measure.values for measure in measures]) if measures else np.empty((rows, 0))


def _categorical(table: Table, meaning: Meaning) -> Measure:
    remarks = Remarks()
    labels = labels_of(table, meaning.header, remarks).values
    categories = sorted(set(labels) - {""}, key=label_key)
    codes = {label: float(code) for code, label in enumerate(categories)}
    column = replace(column_of(meaning.quantity, meaning.header, "", ""), categories=categories)
    values = np.array([codes.get(label, np.nan) for label in labels])
    return Measure(column, values, meaning.quantity, why=meaning.why, remarks=remarks)


def _numeric(table: Table, meaning: Meaning, values: Array, is_fraction: bool) -> Measure:
    quantity, header = meaning.quantity, meaning.header
    unit = meaning.unit
    if type(quantity) is not Quantity:
        unit = "fraction" if is_fraction else common_unit(unit) or unit or quantity.unit
        unit = unit if quantity.unit or conversion(unit, "") != (1.0, 0.0) else ""
    stated = stated_bases(meaning.bases, quantity.basis, quantity.unit)
    column = column_of(quantity, header, unit, stated or quantity.basis)
    measure = Measure(column, values, quantity, stated, meaning.why)
    if column.part == "moisture" and stated == DRY:
        measure.change(bounds=(0.0, math.inf))
    if is_fraction:
        measure.remarks.note(f"{header!r} holds nothing above 1, so it is read as a fraction and not in %.")
    _report_unreadable(table, measure)
    if quantity.usual and quantity.unit == "%":
        to_percent(measure, quantity.usual[0], table.rows, measure.remarks)
    if _unit_is_possible(measure, bool(meaning.unit)):
        _drop_impossible(measure, table.rows)
    return measure


def fractions_among(values: Array, unit: str) -> Array:
    """The mask of the percentages up to 1 that would fit among the others if multiplied by 100."""
    rest = values[values > 1]
    if common_unit(unit) != "%" or not len(rest):
        return np.zeros(len(values), dtype=bool)
    return (values > 0) & (values <= 1) & (100 * values >= rest.min() / 2) & (100 * values <= 1.5 * rest.max())


def to_percent(measure: Measure, least: float, rows: Array, remarks: Remarks) -> None:
    """Convert the fractions among percentages, where the `least` usual value rules out that they are percentages."""
    if least >= _LEAST_PERCENTAGE and (small := fractions_among(measure.values, measure.column.unit)).any():
        fault = f"{measure.called} seems to hold fractions among percentages, such as {measure.values[small][0]:g}"
        remarks.warn(f"{fault}, in {row_list(rows[small])}. They were multiplied by 100.", rows[small])
        measure.values = np.where(small, 100 * measure.values, measure.values)


def _given_as_fractions(meanings: Sequence[Meaning], numbers: Mapping[str, Array]) -> set[str]:
    """The headers of percentages that are certainly fractions. 0.5 may be 0.5%, unless related ones are small."""
    kinds: dict[object, list[Meaning]] = {}
    for meaning in meanings:
        quantity = meaning.quantity
        in_percent = quantity.unit == common_unit(meaning.unit or "%") == "%"
        if in_percent and np.isfinite(numbers[meaning.header]).any():
            basis = DRY if part_of(quantity) == "moisture" else quantity.basis
            kinds.setdefault((type(quantity), basis or quantity.name, bool(meaning.unit)), []).append(meaning)
    found = set()
    for kind in kinds.values():
        small = [m for m in kind if np.nanmax(numbers[m.header]) <= _LARGEST_FRACTION]
        certain = [m for m in small if m.quantity.usual and m.quantity.usual[0] > _LARGEST_FRACTION]
        mixture = diluent_of(kind[0].quantity.basis) and len(kind) > 1
        found |= {m.header for m in (kind if small == kind and (certain or mixture) else certain)}
    return found


def _report_unreadable(table: Table, measure: Measure) -> None:
    header = measure.column.header
    numeric = table.as_numbers(header)
    measure.remarks.findings += numeric.findings[len(table.findings) :]
    cells = numeric.unreadable.get(header, {})
    inexact = {row: text for row, text in cells.items() if read_cell(text).kind == FIGURES or _TRACE.fullmatch(text)}
    wrong = {row: text for row, text in cells.items() if row not in inexact}

    def shown(found: Mapping[int, str]) -> str:
        return listed(f"row {row} has {text[:40]!r}" for row, text in found.items())

    if inexact:
        message = f"{header!r} has cells that give no single number, which count as gaps: {shown(inexact)}."
        measure.remarks.warn(message, list(inexact))
    if wrong:
        remedy = f"Correct or empty {'them' if len(wrong) > 1 else 'it'}, or add {excluding(np.array(list(wrong)))}."
        measure.remarks.refuse(f"{header!r} must hold numbers, but {shown(wrong)}. {remedy}")


def _unit_is_possible(measure: Measure, unit_stated: bool) -> bool:
    """Refuse a column whose values mostly cannot be in its unit, and warn of one whose values suggest another."""
    column, given = measure.column, measure.values[np.isfinite(measure.values)]
    if not len(given) or type(measure.quantity) is Quantity:
        return True
    impossible = np.mean((given < column.measurable[0]) | (given > column.measurable[1])) > 0.5
    others = likelier_units(measure.quantity, given, column.unit)
    remedies = " or ".join(map(measure.stating, others))
    holds = f"{measure.called} holds {given.min():g} to {given.max():g}"
    if impossible:
        remedy = f"State its unit: {remedies}" if others else f"Correct it, or add {ignoring(column.header)}"
        measure.remarks.refuse(f"{holds}, which is impossible for {column.label}. {remedy}.")
    elif others and not unit_stated:
        measure.remarks.warn(f"{holds} and has no unit, so it is read as {column.label}. If it is not, add {remedies}.")
    return not impossible


def _drop_impossible(measure: Measure, rows: Array) -> None:
    column, values = measure.column, measure.values
    least, most = column.bounds
    low, high = column.measurable if isinstance(measure.quantity, Target) else column.limits
    impossible = (values < low) | (values > high) | np.isinf(values)
    slightly = ((values < least) | (values > most)) & ~impossible
    allowed = range_text(column.bounds) or "finite"
    for found, report, fate in (
        (impossible, measure.remarks.warn, "count as gaps"),
        (slightly, measure.remarks.note, "are kept, as errors of measurement"),
    ):
        if found.any():
            examples = ", ".join(f"{value:g}" for value in np.unique(values[found])[-3:])
            fault = f"{measure.called} has impossible values, such as {examples}, in {row_list(rows[found])}"
            report(f"{fault}; {column.name} must be {allowed}. They {fate}.", rows[found])
    values[impossible] = np.nan
