"""A first declaration of a process, from a table of its runs.

The results are the columns of numbers from the first that is called a product or a yield, or that an installed process
predicts. They are the targets, unless some are named. An input whose value stays the same through each feedstock's runs
gets that role. `bounds` follow from the unit, and `usual` is the table's range, rounded outwards. With 20 or more
wavelengths among the headers, the process is `spectral`.
"""

import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stoker.declare.catalog import installed
from stoker.declare.checks import OUTPUT_COLUMNS
from stoker.declare.process import GENERAL_FAMILIES, Input, Process, Target
from stoker.evaluation.check import check
from stoker.read import Table, read_table
from stoker.read.findings import quoted
from stoker.runtime import StokerError
from stoker.runtime.headers import readings
from stoker.runtime.parts import Array
from stoker.runtime.units import common_unit, conversion, dimension
from stoker.scaffold.source import FUELS
from stoker.schema.feed_or_product import PRODUCT_WORDS
from stoker.schema.free_inputs import free_inputs, unfit
from stoker.schema.labels import feedstock_header, study_header
from stoker.schema.matching import keys_of
from stoker.schema.meaning import Meaning, find_header, numbers_in, own_name
from stoker.schema.prediction import Data
from stoker.schema.remarks import Remarks

_OUTCOME = re.compile(r"(?<![a-z])(?:yields?|efficiency|conversion|recovery)(?![a-z])", re.IGNORECASE)
_ABBREVIATIONS = {"temperature": ("t", "temp"), "time": ("t",), "pressure": ("p",)}
_LEAST_BANDS = 20


@dataclass
class Draft:
    source: str
    inputs: list[Input] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    spectral: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """By header, why it is not declared."""
    remarks: list[str] = field(default_factory=list)

    @property
    def families(self) -> list[str]:
        """For spectra: the three cheapest families of an installed spectral process."""
        spectral = (each.families[:3] for each in installed().processes.values() if each.spectral)
        return list(next(spectral, GENERAL_FAMILIES))

    @property
    def uses_fuels(self) -> bool:
        return any(each is shared for each in self.inputs for shared in FUELS.values())


def draft_process(name: str, data: Data, named: Sequence[str], sheet: str | None) -> Draft:
    table = read_table(data, sheet=sheet)
    if not len(table.rows):
        raise StokerError(f"{table.source} has headers and no rows. Fill it in.")
    headers = list(table.frame.columns)
    bands = [header for header in headers if re.fullmatch(r"\D{0,12}\d{3,5}(?:[.,]\d+)?\s*(?:nm|cm-1)?", header)]
    draft = Draft(table.source, spectral=len(bands) >= _LEAST_BANDS)
    labels = {study_header(table, (), or_feedstock=False): "it groups the rows"}
    free = [header for header in headers if header not in labels and not (draft.spectral and header in bands)]
    numbers = [header for header in free if table.frame[header].dtype.kind == "f" and not unfit(table, header)]
    targets = list(dict.fromkeys(find_header(table, text, "--target") for text in named))
    for header in targets:
        if not np.isfinite(numbers_in(table, header)).any():
            raise StokerError(f"{header!r} holds no numbers, and only numbers can be predicted. Name another target.")
    results = numbers if draft.spectral else _likely_results(table, numbers)
    targets = targets or results or numbers[-1:]
    unnamed = [header for header in results if header not in targets]
    if not targets:
        raise StokerError(f"{table.source} has no column of numbers to predict. Add one.")

    inputs: list[str] = []
    if not draft.spectral:
        inputs, draft.left_out = free_inputs(table, targets, {*labels, *unnamed}, Remarks())
        if not inputs:
            raise StokerError(f"{table.source} has no column left to be an input. Name the targets with --target.")
    draft.left_out |= {header: why for header, why in labels.items() if header and header not in targets}
    _declare_inputs(draft, table, inputs)
    for header in (*targets, *unnamed):
        draft.targets.append(Target(**_facts(draft, table, header, numeric=True), default=header in targets))

    if not named:
        draft.remarks.append(f"Taken as targets: {quoted(targets, 20)}. If that is wrong, name them with --target.")
    if unnamed:
        draft.remarks.append(f"Taken as other results, which are trained only when named: {quoted(unnamed, 20)}.")
    if inputs := [header for header in inputs if header not in draft.left_out]:
        draft.remarks.append(f"Taken as inputs: {quoted(inputs, 30)}. Remove any that is measured after the run.")
    if draft.left_out:
        draft.remarks.append(f"Not declared: {', '.join(f'{h!r} ({why})' for h, why in draft.left_out.items())}.")
    process = Process(name, inputs=draft.inputs, targets=draft.targets, spectral=draft.spectral)
    checked = check(process, data, sheet=sheet)
    draft.remarks += [*(finding.message for finding in checked.findings if finding.serious), *checked.problems]
    return draft


def _likely_results(table: Table, numbers: Sequence[str]) -> list[str]:
    """The columns from the first that is called a product or a yield: tables put results to the right of settings.

    They begin sooner at one that an installed process predicts, if no known setting or analysis comes between.
    """
    called = (" ".join(table.headings.get(header, (header,))) for header in numbers)
    named = (k for k, words in enumerate(called) if k and (PRODUCT_WORDS.search(words) or _OUTCOME.search(words)))
    first = next(named, len(numbers))
    known = installed().processes.values()
    predicted = {key for process in known for each in process.targets for key in keys_of(each)}
    settings = {key for process in known for each in process.inputs if each.role == "operator" for key in keys_of(each)}
    analyses = [_fuel_analysis(table, header) for header in numbers]
    for k in range(first - 1, 0, -1):
        keys = {reading.key for reading in readings(own_name(table, numbers[k]))}
        if keys & settings or (analyses[k] and analyses[k] not in analyses[:k]):
            break
        first = k if keys & predicted else first
    return list(numbers[first:])


def _declare_inputs(draft: Draft, table: Table, headers: Sequence[str]) -> None:
    analyses: dict[str, Input] = {}
    for header in headers:
        shared = _fuel_analysis(table, header)
        if shared and shared not in analyses.values():
            analyses[header] = shared
    keys = [header for header, each in analyses.items() if not each.varies]
    label = feedstock_header(table)
    if label and label in headers and len(keys) > 1:
        # A name would put every new feedstock outside the model's domain.
        draft.left_out[label] = "the analyses describe the feedstock"
    keys = keys or ([label] if label else [])
    feedstock = table.frame.groupby(keys, dropna=False).ngroup() if keys else None
    draft.inputs += analyses.values()
    for header in headers:
        if header not in analyses and header not in draft.left_out:
            cells = table.frame[header]
            numeric = cells.dtype.kind == "f"
            given = header == label or (feedstock is not None and _follows(cells, feedstock))
            facts = _facts(draft, table, header, numeric)
            draft.inputs.append(Input(**facts, role="feedstock" if given else "operator", categorical=not numeric))


def _fuel_analysis(table: Table, header: str) -> Input | None:
    """The shared declaration that the header spells, if the values suit it: an `S` or an `M` can be anything."""
    if table.frame[header].dtype.kind != "f":
        return None
    reading, middle = readings(own_name(table, header))[0], table.frame[header].median()
    for each in FUELS.values():
        way, (low, high) = conversion(reading.unit or each.unit, each.unit), each.usual or (0, 100)
        if (
            reading.key in keys_of(each)
            and way
            and low <= middle * way[0] <= (100 if each.part == "moisture" else high)
        ):
            return each
    return None


def _follows(cells: pd.Series, feedstock: pd.Series) -> bool:
    """Whether a column keeps one value through each feedstock's runs, and is no round setting of a few levels."""
    runs = cells.groupby(feedstock).agg(["count", "nunique"])
    repeated = runs[runs["count"] > 1]
    return len(repeated) > 1 and (repeated["nunique"] == 1).mean() > 0.9 and cells.nunique() > len(runs) / 2


def _facts(draft: Draft, table: Table, header: str, numeric: bool) -> dict[str, Any]:
    reading = readings(own_name(table, header))[0]
    stated = reading.unit or Meaning.undeclared(table, header).unit
    unit = (common_unit(stated) or stated) if numeric else ""
    measures = dimension(unit) if common_unit(unit) else ""
    taken = {each.name for each in (*draft.inputs, *draft.targets)}
    name = _free_name(_spelt_out(reading.key, measures) or readings(header)[0].name, taken)
    facts: dict[str, Any] = {"name": name, "unit": unit}
    if reading.key != readings(name)[0].key:
        facts["spellings"] = [reading.name]
    if numeric:
        values = numbers_in(table, header)
        values = values[np.isfinite(values)]
        facts["bounds"] = _bounds(values, unit, measures)
        if np.ptp(values):
            facts["usual"] = _rounded_outwards(values, facts["bounds"])
    return facts


def _spelt_out(key: str, measures: str) -> str:
    """The name for an abbreviation: what its unit measures, or the setting that an installed process spells so."""
    if key in _ABBREVIATIONS.get(measures, ()):
        return measures
    known = (each for process in installed().processes.values() for each in process.inputs if key in keys_of(each))
    alike = (each.name for each in known if common_unit(each.unit) and dimension(common_unit(each.unit)) == measures)
    return next(alike, "") if measures in _ABBREVIATIONS and len(key) <= 2 else ""


def _free_name(text: str, taken: set[str]) -> str:
    plain = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", text))
    stem = "_".join(re.findall(r"[a-z0-9]+", plain.encode("ascii", "ignore").decode().lower())) or "column"
    stem = f"x_{stem}" if stem[0].isdigit() else stem
    ends = {f"{each}_{end}" for each in taken for end in ("low", "high")}
    if keyword.iskeyword(stem) or stem in (*OUTPUT_COLUMNS, *ends) or {f"{stem}_low", f"{stem}_high"} & taken:
        stem += "_value"
    return next(name for name in (stem, *(f"{stem}_{k}" for k in range(2, len(taken) + 3))) if name not in taken)


def _bounds(values: Array, unit: str, measures: str) -> tuple[float | None, float | None]:
    """Only what the unit implies and no row contradicts; a plain number may be anything."""
    low: float | None = 0 if unit else None
    if measures == "temperature" and (from_kelvin := conversion("K", unit)):
        low = round(from_kelvin[1], 2)
    high = {"%": 100, "fraction": 1}.get(unit)
    return (low if low is not None and values.min() >= low else None, high if high and values.max() <= high else None)


def _rounded_outwards(values: Array, bounds: tuple[float | None, float | None]) -> tuple[float, float]:
    step = 10.0 ** math.floor(math.log10(np.ptp(values) / 3))
    low, high = math.floor(values.min() / step) * step, math.ceil(values.max() / step) * step
    return (low if bounds[0] is None else max(low, bounds[0]), high if bounds[1] is None else min(high, bounds[1]))
