"""`--where` and `--exclude`: leaving rows out without editing the file.

A condition compares a column by `<`, `<=`, `>`, `>=`, `=` or `!=`, in the file's own unit. `site=north,south` takes any
of these labels, `site~nor` takes text that contains this, `site=` takes a gap, and `rows 7,12-15` goes by number. `and`
joins conditions. A date such as `2024-03-10` means the whole day, and `2024-03` the whole month.
"""

import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stoker.read import Table
from stoker.read.dates import spelt_as_dates
from stoker.read.findings import option, row_list
from stoker.runtime import StokerError
from stoker.runtime.cells import as_numbers
from stoker.runtime.headers import did_you_mean
from stoker.runtime.parts import Array
from stoker.runtime.texts import label_key
from stoker.schema.choices import Choices
from stoker.schema.meaning import Meaning, find_header
from stoker.schema.remarks import Remarks

_ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"(.+?)(<=|>=|==|!=|<|>|=|~)(.*)", re.S)
_MOMENT = re.compile(r"\d{4}(?:-\d\d(?:-\d\d(?P<clock>[T ]\d.*)?)?)?")
_ROWS = re.compile(r"(?:rows?\s*={0,2}\s*)?(\d+(?:\s*-\s*\d+)?(?:\s*,\s*\d+(?:\s*-\s*\d+)?)*)", re.I)


def kept_rows(table: Table, choices: Choices, meanings: Mapping[str, Meaning], remarks: Remarks) -> Array:
    """A mask of the rows that meet every `where`, and no `exclude`."""
    keep = np.ones(len(table.rows), dtype=bool)
    for flag, conditions in (("--where", choices.where), ("--exclude", choices.exclude)):
        for condition in conditions:
            parts = re.split(r"\s+and\s+", condition.strip(), flags=re.I)
            parts = parts if all(map(_CONDITION.fullmatch, parts)) else [condition.strip()]
            met = np.all([_rows_meeting(part, table, meanings, flag) for part in parts], axis=0)
            gone = ~met if flag == "--where" else met
            rows = table.rows[gone]
            which = f"{len(rows)} of {len(keep)} rows: {row_list(rows)}" if len(rows) else "no row"
            remarks.note(f"{option(flag, condition)} leaves out {which}.", rows)
            keep &= ~gone
            if not keep.any():
                raise StokerError(f"{option(flag, condition)} leaves no row of {table.source}. Loosen it.")
    return keep


def _rows_meeting(condition: str, table: Table, meanings: Mapping[str, Meaning], flag: str) -> Array:
    if listing := _ROWS.fullmatch(condition):
        return _numbered(listing[1], table, flag)
    parsed = _CONDITION.fullmatch(condition)
    if not parsed:
        examples = '"year<=2020", "site=north,south", "title~pine" or "rows 7,12-15"'
        raise StokerError(f"{flag} cannot read {condition!r}. Write it like {examples}.")
    header = find_header(table, _unquoted(parsed[1]), flag, meanings)
    sign, value = parsed[2], _unquoted(parsed[3])
    if sign == "~":
        codes, texts = pd.factorize(table.text(header))
        return np.array([label_key(value) in label_key(text) for text in texts], dtype=bool)[codes]
    if sign in _ORDERS:
        return _ORDERS[sign](*_ordered(table, header, value, f"{flag} {condition!r}"))
    values = [_unquoted(each) for each in value.split(",")]
    if not value:
        equal = table.frame[header].isna().to_numpy()
    elif table.frame[header].dtype.kind == "f" or _compares_dates(table, header, values[0]):
        equal = np.any([np.equal(*_ordered(table, header, each, f"{flag} {condition!r}")) for each in values], axis=0)
    else:
        codes, texts = pd.factorize(table.text(header))
        keys = np.array([label_key(text) for text in texts], dtype=object)
        values = [value] if label_key(value) in keys else values
        for absent in (each for each in values if label_key(each) not in keys):
            near = did_you_mean(absent, texts) or " Check the spelling."
            raise StokerError(f"No row of {table.source} has {absent!r} under {header!r}, for {flag}.{near}")
        equal = np.isin(keys, [label_key(each) for each in values])[codes]
    return ~equal if sign == "!=" else equal


def _numbered(listing: str, table: Table, flag: str) -> Array:
    met = np.zeros(len(table.rows), dtype=bool)
    for span in listing.split(","):
        ends = [float(end) for end in span.split("-")]
        within = (table.rows >= ends[0]) & (table.rows <= ends[-1])
        if not within.any():
            numbered = f"Its rows are numbered {table.rows.min()} to {table.rows.max()}."
            raise StokerError(f"{table.source} has no data in row {span.strip()}, for {flag}. {numbered}")
        met |= within
    return met


def _compares_dates(table: Table, header: str, value: str) -> bool:
    """Dates that look like numbers, such as 31012024, count as dates beside a date."""
    is_date = re.match(r"\d{4}-\d\d", value)
    return table.holds_dates(header) or bool(is_date and spelt_as_dates(table.text(header)) is not None)


def _ordered(table: Table, header: str, value: str, what: str) -> tuple[Array, Any]:
    """A column and the value to compare it with, both as dates or both as numbers."""
    if _compares_dates(table, header, value):
        if not (written := _MOMENT.fullmatch(value)) or pd.isna(moment := pd.to_datetime(value, errors="coerce")):
            raise StokerError(f"{what}: {header!r} holds dates. Write the date like 2024-03-01.")
        # A day, a month or a year stands for all of it, so the column is cut to the same precision.
        unit = "M8[us]" if written["clock"] else ("M8[Y]", "M8[M]", "M8[D]")[value.count("-")]
        times = table.times(header, local=moment.tz is None)
        return times.astype(unit), moment.to_datetime64().astype(unit)
    limits, _ = as_numbers([value])
    cells = table.as_numbers(header).frame[header].to_numpy(float)
    if np.isnan(cells).all() or np.isnan(limits).any():
        fault = f"{header!r} holds no numbers" if np.isnan(cells).all() else "the value must be a bare number"
        raise StokerError(f"{what}: {fault}. Numbers are in the file's own unit; compare text with =, != or ~.")
    return cells, limits[0]


def _unquoted(text: str) -> str:
    return re.sub(r"^([\"'`])(.*)\1$", r"\2", text.strip())
