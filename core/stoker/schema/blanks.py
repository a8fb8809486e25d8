"""Telling the blanks that mean "none" from the gaps. A model reads the rows to predict in the same way.

A blank means none in a setting that is blank for some labels of a category, in the shares of a blend that sums to 100%,
and in a column that otherwise has one value. `--column "HEADER=missing blank"` keeps it a gap.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from stoker import fuels
from stoker.declare.process import Input
from stoker.read.findings import quoted, row_list
from stoker.runtime.headers import key_of, readings
from stoker.runtime.parts import Array
from stoker.runtime.units import conversion
from stoker.schema.matching import keys_of
from stoker.schema.measures import Measure
from stoker.schema.missing import BLANK_WORD, declaring
from stoker.schema.remarks import Remarks

BLANK_LABEL = "(blank)"
_LEAST_ROWS, _MOST_GAPS, _CHANCE = 3, 0.2, 0.01
_MOST_MODES, _MOST_SHARES = 6, 30
_PLACE = re.compile(
    r"(?<![a-z])(?:lab(?:oratory)?|site|location|place|region|state|country|origin|source|supplier|author|operator"
    r"|analyst|batch|lot|campaign|year|season|class|species|variety|instrument)s?(?![a-z])",
    re.IGNORECASE,
)
_WIDE = 1.5
"""A setting that can be switched off is varied by at least this factor. A property, such as a density, seldom is."""
_NOTHING = re.compile(r"none|no|nil|off|control|untreated|(?:no|non|without)[ -].*", re.IGNORECASE)
_FILLERS = {"type", "ratio", "the", "and", "rate"}


def read_blanks(
    inputs: Sequence[Measure], sources: Collection[str | None], groups: Array | None, rows: Array, remarks: Remarks
) -> None:
    """Give a value to the inputs' blanks that stand for one, and store the rule in their columns.

    Args:
        inputs: The model's inputs.
        sources: The headers that name a feedstock or a study. These explain what was not measured, not what was absent.
        groups: Each row's study, if the table has them.
        rows: The rows' numbers in the file.
        remarks: Where the user is told.
    """
    factors = [m for m in inputs if m.column.categories is not None and m.column.header not in sources]
    open_to = [m for m in inputs if np.isnan(m.values).sum() >= _LEAST_ROWS and not m.blanks_are_gaps]
    open_to = [m for m in open_to if np.isfinite(m.values).sum() >= _LEAST_ROWS]
    settings = [m for m in open_to if m.column.categories is None and _may_be_absent(m)]
    for factor in (each for each in factors if any(each is m for m in open_to)):
        blank = np.isnan(factor.values)
        with_dose = any(_share_a_word(m, [factor.column.header]) and np.isnan(m.values[blank]).all() for m in settings)
        if len(factor.column.categories or ()) == 1 or with_dose:
            _add_level(factor, rows, remarks)
    shares = _shares_of_a_blend(inputs, settings)
    for measure in shares:
        _make_none(measure, np.isnan(measure.values), "where the other shares make up the whole", rows, remarks)
    for measure in (each for each in settings if each.column.blank is None):
        blank = np.isnan(measure.values)
        explained = [(codes, factor) for factor in factors if (codes := _unused_with(measure, factor, groups))]
        codes, factor = max(explained, key=lambda e: np.isin(e[1].values[blank], e[0]).sum(), default=([], measure))
        if codes:
            labels = [(factor.column.categories or ())[code] for code in codes]
            measure.change(blank_for=[factor.column.name, *labels])
            where = f"wherever {factor.called} is {quoted(labels)}"
            _make_none(measure, blank & np.isin(factor.values, codes), where, rows, remarks)
        elif _is_switch(measure):
            _make_none(measure, blank, f"or else {np.nanmax(measure.values):g}", rows, remarks)


def _add_level(factor: Measure, rows: Array, remarks: Remarks) -> None:
    blank, labels = np.isnan(factor.values), list(factor.column.categories or ())
    labels += [BLANK_LABEL] * (BLANK_LABEL not in labels)
    factor.values = np.where(blank, labels.index(BLANK_LABEL), factor.values)
    factor.change(categories=labels, blank=BLANK_LABEL)
    fault = f"{factor.called} is blank, or has a mark such as - or NA, in {row_list(rows[blank])}"
    remarks.note(f"{fault}. That is a label of its own, {BLANK_LABEL!r}. {_otherwise(factor)}", rows[blank])


def _make_none(measure: Measure, blank: Array, where: str, rows: Array, remarks: Remarks) -> None:
    measure.values = np.where(blank, 0.0, measure.values)
    measure.change(blank=0.0)
    meaning = f"{measure.called} is blank {where}, so a blank means none, and counts as 0 ({row_list(rows[blank])})"
    remarks.note(f"{meaning}. {_otherwise(measure)}", rows[blank])


def _otherwise(measure: Measure) -> str:
    return f"If it is unknown there, add {declaring(measure, [BLANK_WORD])}."


def _may_be_absent(measure: Measure) -> bool:
    """Whether 0 would mean "none of it": not so for a temperature, or for a property of the feedstock."""
    quantity, column = measure.quantity, measure.column
    if (measure.values < 0).any() or column.bounds[0] > 0 or (column.unit and conversion(column.unit, "K")):
        return False
    if isinstance(quantity, Input):
        return column.role == "operator" and not column.required and not (quantity.usual and quantity.usual[0] > 0)
    key = readings(column.header)[0].key
    analyses = (fuels.MOISTURE, *fuels.PROXIMATE, *fuels.ULTIMATE, fuels.FEEDSTOCK_HHV)
    return key != "t" and "temp" not in key and not any(key in keys_of(each) for each in analyses)


def _shares_of_a_blend(inputs: Sequence[Measure], settings: Sequence[Measure]) -> list[Measure]:
    """Those with blanks among neighbouring inputs that sum to 100%, or to 1, once their blanks count as 0."""
    numeric = [measure for measure in inputs if measure.column.categories is None]
    for start in range(len(numeric) if settings else 0):
        run = numeric[start : start + _MOST_SHARES]
        totals = np.nancumsum([measure.values for measure in run], axis=0)
        for whole in (100, 1):
            closed = np.abs(totals / whole - 1) <= 0.002
            for end in np.flatnonzero(closed.mean(axis=1) >= 0.95)[:1]:
                gapped = [measure for measure in run[: end + 1] if np.isnan(measure.values).any()]
                if end and gapped and all(_may_be_absent(m) and not m.blanks_are_gaps for m in gapped):
                    return [measure for measure in gapped if closed[end][np.isnan(measure.values)].mean() >= 0.9]
    return []


def _is_switch(measure: Measure) -> bool:
    """Whether it has one value or none, and its blanks are not those under a value that was written once."""
    declared = isinstance(measure.quantity, Input)
    return bool(np.nanmin(measure.values) == np.nanmax(measure.values) > 0 and (not declared or measure.quantity.usual))


def _unused_with(measure: Measure, factor: Measure, groups: Array | None) -> list[int]:
    """The codes of the factor's labels whose runs do without the measure: it is blank there, and given elsewhere."""
    labels, blank = factor.column.categories or (), np.isnan(measure.values)
    label = np.fmax(factor.values + 1, 0).astype(int)  # 0 where there is none.
    runs, blanks, uses = (np.bincount(label, cells)[1:] for cells in (None, blank, measure.values > 0))
    busy = np.flatnonzero(uses)
    if not len(busy) or (rate := blanks[busy].sum() / runs[busy].sum()) > _MOST_GAPS:
        return []
    if not (codes := np.flatnonzero((uses == 0) & (rate**runs <= _CHANCE)).tolist()):
        return []
    signs = [getattr(each.quantity, "brings_diluent", None) for each in (measure, factor)]
    if linked := None not in signs:
        codes = [code for code in codes if str(signs[1]).casefold() not in labels[code].casefold()]
    linked = linked or _share_a_word(measure, [factor.column.header, *(labels[code] for code in busy.tolist())])
    if not linked:
        # Then the category must be a way of running, and not a study or a site that left a property unmeasured.
        given = measure.values[~blank]
        wide = isinstance(measure.quantity, Input) or given.max() >= _WIDE * given.min()
        wide = wide and len(labels) <= _MOST_MODES and not _PLACE.search(factor.column.header)
        shared = [c for c in codes if wide and (groups is None or len(set(groups[factor.values == c])) > 1)]
        codes = [code for code in codes if _NOTHING.fullmatch(labels[code]) or code in shared]
    enough = codes and runs[codes].max() >= _LEAST_ROWS and blanks[codes].any()
    return codes if enough else []


def _share_a_word(measure: Measure, texts: Sequence[str]) -> bool:
    """As `steam ratio` does with the label `air + steam`, and `catalyst loading` with the header `catalyst`."""

    own = _words(readings(measure.column.header)[0].name) | _words(measure.column.name)
    return any(own & _words(text) for text in texts)


@lru_cache(maxsize=4096)  # Each setting meets each category.
def _words(text: str) -> frozenset[str]:
    return frozenset(map(key_of, re.findall(r"[^\W_]{3,}", text))) - _FILLERS
