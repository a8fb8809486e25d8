"""The record of how a file was read, which `stoker check` shows and a model keeps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from stoker.declare.process import Process
from stoker.read import Table
from stoker.read.findings import quoted, row_list
from stoker.runtime import Column
from stoker.runtime.formula import formula_names
from stoker.schema.labels import feedstock_header
from stoker.schema.measures import Measure, column_of
from stoker.schema.mixture import Mixture
from stoker.schema.remarks import Remarks
from stoker.schema.roles import Roles

_SETTINGS = re.compile(r"\w+=\S+(?: \w+=\S+)+")
_SOURCE_FIELDS = ("name", "header", "unit", "basis", "to_declared", "spellings", "part")


def describe_reading(roles: Roles, by_use: Mapping[str, Sequence[Measure]], remarks: Remarks) -> dict[str, Any]:
    """JSON values. `sources`, `formulas`, `ratios` and `mixture` read later targets without the plugin."""
    table, targets, sources = roles.table, by_use["target"], by_use["source"]
    described = {m.column.header or m.column.name: _described(m, use) for use in by_use for m in by_use[use]}
    labels = {roles.group: "group", roles.sample: "sample", roles.time: "time"}
    columns = []
    for header in table.frame.columns:
        meaning = roles.matches.meanings.get(header)
        why = roles.matches.unused.get(header) or (f"{meaning.quantity.name}, not needed" if meaning else "")
        entry = {"header": header, "use": labels.get(header, "ignored"), "note": "" if header in labels else why}
        columns.append(described.pop(header) if described.get(header, {}).get("header") else entry)
    kept = set(table.text(roles.sample)) if roles.sample else set()
    return {
        "columns": columns + list(described.values()),
        "group": roles.group,
        "sample": roles.sample,
        "time": roles.time,
        "feedstock_names": table.text(named).tolist() if (named := feedstock_header(table)) else [],
        "where": list(roles.choices.where),
        "exclude": list(roles.choices.exclude),
        "constants": _constants(table) | _shared_settings(table, remarks),
        "duplicates": {
            m.column.name: [list(map(float, values[:2])) for sample, values in found.items() if sample in kept]
            for m in targets
            if (found := table.duplicates.get(m.column.header))
        },
        **target_reading(roles.process, [measure.column.name for measure in targets], sources),
    }


def target_reading(process: Process, targets: Sequence[str], sources: Sequence[Measure]) -> dict[str, Any]:
    """What a model needs to read these `targets` in a later file. `sources` are the columns that derived them."""
    formulas, later_sources = _later_sources(process, targets, sources)
    return {
        "sources": [
            {field: getattr(c, field) for field in _SOURCE_FIELDS} | {"missing": list(c.missing)} for c in later_sources
        ],
        "formulas": formulas,
        "ratios": {t.name: [t.atomic, t.usual[1]] for t in process.targets if t.atomic and t.usual},
        "mixture": asdict(Mixture.of(process)),
    }


def _later_sources(
    process: Process, trained: Sequence[str], sources: Sequence[Measure]
) -> tuple[dict[str, str], list[Column]]:
    """The targets' formulas, and the columns that could give them or their basis, whether or not this file has them."""
    declared = {target.name: target for target in process.targets}
    names = [name for name in trained if name in declared]
    if set((mixture := Mixture.of(process)).names) & set(names):
        names += [name for name in mixture.names if name in declared and name not in (*names, *mixture.powers)]
    formulas = {}
    for name in names:  # It grows as formulas name further targets.
        if formula := declared[name].formula:
            formulas[name] = formula
            names += sorted((formula_names(formula) & declared.keys()) - set(names))
    read = {measure.column.name: measure.column for measure in sources}
    wanted = [declared[name] for name in names if name not in trained]
    unread = (replace(column_of(t, "", t.unit, t.basis), spellings=list(t.spellings)) for t in wanted)
    return formulas, [read.get(column.name, column) for column in unread]


def _described(measure: Measure, use: str) -> dict[str, Any]:
    column, given = measure.column, measure.values[~np.isnan(measure.values)]
    notes = [measure.why, f"converted from {column.header_basis}" if column.header_basis else ""]
    entry = {"header": column.header, "use": use, "name": column.name, "unit": column.unit, "basis": column.basis}
    entry |= {"note": "; ".join(filter(None, notes))}
    if column.categories is not None:
        return entry | {"values": len(given), "categories": list(column.categories)}
    span = {"low": float(given.min()), "high": float(given.max())} if len(given) else {}
    return entry | {"values": len(given)} | span


def _constants(table: Table) -> dict[str, str]:
    """By header, as text, every column that has one value throughout."""
    found = {}
    for header, cells in table.frame.items():
        given = np.flatnonzero(~cells.array.isna())
        if len(given) and cells.array[given[0]] == cells.array[given[-1]] and cells.nunique() == 1:
            found[str(header)] = str(table.take(given[:1]).text(str(header))[0])
    return found


def _shared_settings(table: Table, remarks: Remarks) -> dict[str, str]:
    """Of each column of `name=value` words whose rows differ, the words that all share. A finding names the others."""
    found = {}
    for header in table.frame.select_dtypes(exclude=["number", "datetime"]):
        texts = table.text(header)
        ways = [way for way in dict.fromkeys(texts) if way]
        if len(ways) > 1 and all(map(_SETTINGS.fullmatch, ways)):
            shared = set.intersection(*(set(way.split()) for way in ways))
            found[header] = " ".join(word for word in ways[0].split() if word in shared)
            own = {way: " ".join(word for word in way.split() if word not in shared) for way in ways[:3]}
            cases = "; ".join(f"{quoted([own[way]])} in {row_list(table.rows[texts == way])}" for way in own)
            cases += "; and more" * (len(ways) > 3)
            remarks.note(f"The rows differ in {header!r}: {cases}. The model remembers only the shared settings.")
    return found
