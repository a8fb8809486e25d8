"""The record of how a file was read, which `stoker check` shows and a model keeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stoker.declare.process import Target
from stoker.match.jobs import Jobs
from stoker.match.measures import Measure
from stoker.read import Table

_SOURCE_FIELDS = ("name", "header", "unit", "basis", "to_declared", "spellings")


def describe_reading(
    jobs: Jobs,
    table: Table,
    inputs: Sequence[Measure],
    constants: Sequence[Measure],
    targets: Sequence[Measure],
    sources: Sequence[Measure],
) -> dict[str, Any]:
    """JSON values. `sources`, `formulas` and `ratios` let a later file's targets be worked out without the plugin."""
    uses = (("source", sources), ("constant", constants), ("input", inputs), ("target", targets))
    described = {m.column.header or m.column.name: _described(m, use) for use, measures in uses for m in measures}
    labels = {jobs.group: "group", jobs.sample: "sample", jobs.time: "time"}
    columns = []
    for header in table.frame.columns:
        meaning = jobs.naming.meanings.get(header)
        why = jobs.naming.unused.get(header) or (f"{meaning.quantity.name}, not needed" if meaning else "")
        entry = {"header": header, "use": labels.get(header, "ignored"), "note": "" if header in labels else why}
        columns.append(described.pop(header) if described.get(header, {}).get("header") else entry)
    ratios = {t.name: [t.atomic, t.usual[1]] for t in jobs.process.targets if t.atomic and t.usual}
    kept = set(table.text(jobs.sample)) if jobs.sample else set()
    return {
        "columns": columns + list(described.values()),
        "group": jobs.group,
        "sample": jobs.sample,
        "time": jobs.time,
        "where": list(jobs.choices.where),
        "exclude": list(jobs.choices.exclude),
        "constants": _constants(table),
        "duplicates": {
            m.column.name: [
                [float(value) for value in values[:2]] for sample, values in found.items() if sample in kept
            ]
            for m in targets
            if (found := table.duplicates.get(m.column.header))
        },
        "sources": [{field: _plain(getattr(m.column, field)) for field in _SOURCE_FIELDS} for m in sources],
        "formulas": {
            m.column.name: m.quantity.formula
            for m in (*sources, *targets)
            if isinstance(m.quantity, Target) and m.quantity.formula
        },
        "ratios": ratios,
    }


def _described(measure: Measure, use: str) -> dict[str, Any]:
    column, given = measure.column, measure.values[~np.isnan(measure.values)]
    notes = [measure.why, f"converted from {column.header_basis}" if column.header_basis else ""]
    entry = {"header": column.header, "use": use, "name": column.name, "unit": column.unit, "basis": column.basis}
    entry |= {"note": "; ".join(filter(None, notes))}
    if column.categories is not None:
        return entry | {"values": len(given), "categories": list(column.categories)}
    return (
        entry | {"values": len(given)} | ({"low": float(given.min()), "high": float(given.max())} if len(given) else {})
    )


def _constants(table: Table) -> dict[str, str]:
    """By header, as text, every column that has one value throughout."""
    found = {}
    for header, cells in table.frame.items():
        given = np.flatnonzero(cells.notna().to_numpy())
        if len(given) and cells.iloc[given[0]] == cells.iloc[given[-1]] and cells.nunique() == 1:
            found[str(header)] = str(table.take(given[:1]).text(str(header))[0])
    return found


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
