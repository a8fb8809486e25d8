"""Findings about a table's values. Nothing here changes them.

They include an analysis that is over 3 points from 100% on every basis, a target that is over 5% from its formula or
never changes within a feedstock, repeated rows, and nearly identical names of studies.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest

import numpy as np
import pandas as pd

from stoker import fuels
from stoker.declare.process import Process, Target
from stoker.read import Table
from stoker.read.findings import quoted, row_list
from stoker.runtime.bases import DRY, PARTS, diluent_of
from stoker.runtime.formula import evaluate, formula_names
from stoker.runtime.parts import Array
from stoker.schema.choices import Choices
from stoker.schema.dataset import Labels
from stoker.schema.feed_or_product import origin_by_values
from stoker.schema.labels import excluding, ignoring
from stoker.schema.matching import match_columns
from stoker.schema.meaning import numbers_in
from stoker.schema.measures import Measure, fractions_among, measure_all
from stoker.schema.missing import declaring
from stoker.schema.remarks import Remarks

_OPEN, _CLOSED, _TELLING = 3.0, 0.5, 3.0
"""In points: how far an open sum is from 100%, how near a closed one is, and the ash that tells bases apart."""
_AT_ODDS = 0.05
_MOST_STUDIES = 2000
_LEAST_DISTINCT, _STRAY_SPANS = 10, 100
_SERIAL = re.compile(r"\d+|(?<![A-Za-z])(?:[A-Za-z]|[IVX]+)$")
_ADDRESS = re.compile(r"(10\.\d{4,9}/\S+)|(?:https?://|www\.)(?:www\.)?(?!(?:dx\.)?doi\.org/10)(\S+)", re.IGNORECASE)
_LAST_PAGE = re.compile(r"(?<=\d\d[,:;)] )(\d+) ?[-–] ?\d+\.?$")
_YEAR_LAST = re.compile(r"(.{25,}\W)((?:19|20)\d\d)\W?")


def check_sums(process: Process, measures: Mapping[str, Measure], rows: Array, remarks: Remarks) -> None:
    """Analyses and declared totals that do not reach 100% on any basis."""
    percent = {name: m for name, m in measures.items() if m.quantity.unit == "%"}
    checked = _check_analyses("The", [(m.column.part, m) for m in percent.values()], rows, remarks)
    of_product = [(m.quantity.part, m) for m in percent.values() if isinstance(m.quantity, Target)]
    checked += _check_analyses("The product's", of_product, rows, remarks)
    for names in process.totals:
        if set(names) <= percent.keys() - set(checked) and not diluent_of(percent[names[0]].quantity.basis):
            total = np.sum([percent[name].declared for name in names], axis=0)
            _report_open(" + ".join(names), total, np.abs(total - 100) > _OPEN, rows, remarks)


def check_fuel_analyses(table: Table, headers: Sequence[str], remarks: Remarks) -> None:
    """In a table that no process describes, check the columns that look like a fuel's analyses in %."""
    fuel = Process("fuel", inputs=(fuels.MOISTURE, *fuels.PROXIMATE, *fuels.ULTIMATE))
    meanings = [m for m in match_columns(fuel, table, Choices(), Remarks()).meanings.values() if m.header in headers]
    measures = measure_all(fuel, table, meanings)
    leading = ({each.name for each in analysis[:2]} for analysis in (fuels.PROXIMATE, fuels.ULTIMATE))
    if not any(names <= measures.keys() for names in leading):
        return
    for name, measure in measures.items():
        values, (low, high) = numbers_in(table, measure.column.header), measure.column.limits
        if len(rows := table.rows[found := (values < low) | (values > high)]):
            fault = f"{measure.called} has values that are impossible for a fuel's {name}, such as {values[found][0]:g}"
            remarks.warn(f"{fault}, in {row_list(rows)}. Correct them, or add {excluding(rows)}.", rows)
    check_sums(fuel, measures, table.rows, remarks)


def _check_analyses(whose: str, parts: Sequence[tuple[str, Measure]], rows: Array, remarks: Remarks) -> list[str]:
    """Check one solid's proximate and ultimate analyses, and return the names of the columns that were summed."""

    def of(*kinds: str) -> list[Measure]:
        return [measure for part, measure in parts if part in kinds]

    def summed(*kinds: str) -> Array:
        return np.nansum([np.zeros(len(rows)), *(measure.declared for measure in of(*kinds))], axis=0)

    ash, minor = (next((m.declared for m in of(part)), np.full(len(rows), np.nan)) for part in ("ash", "minor"))
    checked = []
    for analysis, main, rest in (("proximate", "proximate", ()), ("ultimate", "major", ("minor", "trace"))):
        if len(of(main)) < PARTS[main]:
            continue
        checked += [measure.column.name for measure in of(main, *rest)]
        what, total = f"{whose} {analysis} analysis", sum(measure.declared for measure in of(main)) + summed(*rest)
        with_ash = total + summed("ash")
        lacks = 100 - np.array([total, with_ash, with_ash + summed("moisture")])
        room = _OPEN * np.isnan(minor) * bool(rest)  # For a minor element that was not measured.
        closes = (lacks >= -_OPEN) & (lacks <= _OPEN + room)
        is_dry = all(m.column.part and m.column.basis == DRY for m in of(main))
        if is_dry:  # Then only an exact 100% without the ash speaks for another basis.
            closes[0] &= np.isnan(ash) | ((lacks[0] >= -_CLOSED) & (lacks[0] <= _CLOSED + room))
        exact = (np.abs(lacks[0]) <= _CLOSED) & (ash >= _TELLING)
        unclosed = np.isfinite(total) & ~closes.any(axis=0) & (np.isfinite(ash) | (total > 100))
        _report_open(what, with_ash, unclosed, rows, remarks)
        if is_dry and len(ash_free := rows[exact | (closes[0] & ~closes[1:].any(axis=0) & (ash > 0))]):
            fault = f"{what} reaches 100% without its ash in {row_list(ash_free)}."
            kept = "It is left as it is, since a part taken by difference does that too."
            remarks.note(f"{fault} {kept} If those rows are dry ash-free, multiply them by 1 - ash / 100.", ash_free)
    return checked


def _report_open(what: str, total: Array, found: Array, rows: Array, remarks: Remarks) -> None:
    if found.any():
        sums = " to ".join(dict.fromkeys(f"{end:.0f}" for end in (total[found].min(), total[found].max())))
        report = remarks.warn if np.abs(total[found] - 100).max() > 25 else remarks.note
        report(f"{what} does not close in {row_list(rows[found])}: it sums to {sums}%.", rows[found])


def check_fractions(measure: Measure, rows: Array, remarks: Remarks) -> None:
    """Values that may be fractions among percentages, where the usual range cannot prove it."""
    values = measure.values
    if (usual := measure.quantity.usual) and usual[0] <= 1:
        return
    small = fractions_among(values, measure.column.unit)
    rest = values[values > 1]
    if small.any() and (usual or (np.median(rest) > 20 and rest.min() > 4 * values[small].max())):
        found = rows[small]
        fault = f"{measure.called} seems to hold fractions among percentages, such as {values[small][0]:g}"
        remarks.warn(f"{fault}, in {row_list(found)}. Multiply them by 100, or add {excluding(found)}.", found)


def check_strays(measure: Measure, rows: Array, remarks: Remarks) -> None:
    """A logger's code for a fault, such as -9999, where no bound rules it out. It is one value, however common."""
    distinct = np.unique(measure.values[np.isfinite(measure.values)])
    if len(distinct) < _LEAST_DISTINCT:
        return
    low, high = distinct[len(distinct) // 10], distinct[-1 - len(distinct) // 10]
    reach = _STRAY_SPANS * (high - low)
    if (far := (measure.values < low - reach) | (measure.values > high + reach)).any():
        codes = [f"{value:.10g}" for value in np.unique(measure.values[far])[:3]]
        fault = f"{measure.called} is mostly {low:g} to {high:g}, but {measure.values[far][0]:g} or the like"
        remedy = f"These are kept. Correct them, or if they are a code for no reading, add {declaring(measure, codes)}."
        remarks.warn(f"{fault} in {row_list(rows[far])}. {remedy}", rows[far])


def check_formula(measure: Measure, measures: Mapping[str, Measure], rows: Array, remarks: Remarks) -> None:
    """A target that the file gives although its other columns determine it, and that disagrees with them."""
    formula = measure.quantity.formula if isinstance(measure.quantity, Target) else ""
    if not formula or not measure.column.header or not formula_names(formula) <= measures.keys():
        return
    expected = evaluate(formula, {name: measures[name].declared for name in formula_names(formula)})
    miss = np.abs(measure.declared - expected)
    if (found := miss > _AT_ODDS * np.abs(expected)).any():
        worst = np.argmax(np.where(found, miss, 0.0))
        fault = f"{measure.called} is more than {_AT_ODDS:.0%} from {formula} in {row_list(rows[found])}"
        example = f"row {rows[worst]} has {measure.declared[worst]:.4g} for {expected[worst]:.4g}"
        remarks.note(f"{fault}: {example}. The file's values are used.", rows[found])


def check_origins(targets: Sequence[Measure], inputs: Sequence[Measure], remarks: Remarks) -> None:
    """A target whose column turns out to describe the feedstock."""
    analyses = [m.values for m in inputs if m.column.role == "feedstock" and m.column.basis == DRY]
    settings = [m.values for m in inputs if m.column.role == "operator"]
    if not analyses:
        return
    feedstocks = np.nansum(analyses * np.sqrt(np.arange(len(analyses)) + 2)[:, None], axis=0)
    for measure in targets:
        varies = len(np.unique(measure.values[np.isfinite(measure.values)])) > 2
        if measure.column.header and varies and origin_by_values(measure.values, [feedstocks], settings) == "feedstock":
            remedy = f"If it describes the feedstock and not the product, add {ignoring(measure.column.header)}."
            remarks.warn(f"{measure.called} is the same in each feedstock's runs. {remedy}")


def check_names(group: Labels, rows: Array, remarks: Remarks) -> None:
    """Names of groups that may be one study, mistyped or changed by dragging a cell down."""
    names = [name for name in dict.fromkeys(group.values) if len(name) >= 8]
    if not 1 < len(names) <= _MOST_STUDIES:
        return
    from rapidfuzz import fuzz, process, utils

    likeness = process.cdist(names, names, scorer=fuzz.ratio, processor=utils.default_process, score_cutoff=88)
    serials = pd.factorize(np.array([_serial(name) for name in names]))[0]
    addressed = np.array([bool(_ADDRESS.search(name)) for name in names])
    same_address = (serials[:, None] == serials) & addressed
    first, second = np.nonzero(np.triu((likeness > 0) | same_address, 1))
    # Names that differ in a number, a last letter or an address, like `Chen 2014` and `Chen 2015`, are meant to.
    dragged = _dragged(group.values, names)
    mistyped = (serials[first] == serials[second]) | (dragged[first] == dragged[second])
    pairs = [(names[i], names[j]) for i, j in zip(first[mistyped], second[mistyped], strict=True)]
    if pairs:
        suspects = {name for pair in pairs for name in pair}
        found = rows[[name in suspects for name in group.values]]
        more = f", as are {len(pairs) - 1} more pairs" * (len(pairs) > 1)
        start = next(k for k, (a, b) in enumerate(zip_longest(*pairs[0])) if a != b)
        one, other = (name if start < 50 else f"...{name[start - 30 :]}" for name in pairs[0])
        alike = f"In {group.header!r}, {quoted([one])} and {quoted([other])} are nearly the same{more}"
        remedy = "If they are one study, spell them alike, or the score on unseen groups will be too good."
        remarks.note(f"{alike} ({row_list(found)}). They count as different groups. {remedy}", found)


def _serial(name: str) -> str:
    """What tells a name from those like it: its DOI or address, or else its numbers, less a citation's last page."""
    if found := _ADDRESS.search(name):
        return (found[1] or found[2]).casefold().rstrip("./")
    return " ".join(_SERIAL.findall(_LAST_PAGE.sub(r"\1", name)))


def _dragged(cells: Sequence[str], names: Sequence[str]) -> Array:
    """A code for each name. Citations share one where a spreadsheet counted their year up, row by row."""
    codes, counts = {name: code for code, name in enumerate(names)}, Counter(cells)
    for above, below in (pair for pair in pairwise(cells) if counts[pair[1]] == 1):
        one, other = _YEAR_LAST.fullmatch(above), _YEAR_LAST.fullmatch(below)
        if one and other and one[1] == other[1] and int(other[2]) == int(one[2]) + 1 and not _ADDRESS.search(below):
            codes[below] = codes[above]
    return np.array(list(codes.values()))
