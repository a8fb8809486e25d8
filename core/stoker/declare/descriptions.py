"""What is installed, as plain records."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from stoker.declare.catalog import installed
from stoker.declare.family import Shape, for_shape

_TYPICAL_ROWS = 200


def processes() -> dict[str, Any]:
    """Return the installed `processes` and `families`, and the `problems` of plugins that failed to load."""
    catalog = installed()
    return {
        "processes": [
            {"name": name, "summary": each.summary, "families": list(each.families)}
            for name, each in catalog.processes.items()
        ],
        "families": [{"name": name, "summary": each.summary} for name, each in catalog.families.items()],
        "problems": catalog.problems,
    }


def describe_process(name: str) -> dict[str, Any]:
    """Return a process's declaration as plain values, with its families' search spaces for 200 rows.

    Args:
        name: The name of an installed process.

    Raises:
        StokerError: There is no such process.
    """
    from stoker.declare.space import describe, resolve_space

    catalog = installed()
    process = catalog.process(name)
    axis = np.linspace(900.0, 1700.0, 256) if process.spectral else None
    columns = (len(process.inputs) or 10) if axis is None else len(axis)
    shape = Shape(_TYPICAL_ROWS, _TYPICAL_ROWS, _TYPICAL_ROWS // 10, columns, axis=axis)
    if not process.spectral:  # A table with gaps and several targets has the widest spaces.
        shape = replace(shape, derived=bool(process.features), gaps=True, other_rows=_TYPICAL_ROWS)
    families = [
        {
            "name": family.name,
            "from_samples": process.late_families.get(family.name, 0),
            "trials": for_shape(family.trials, shape),
            "tuned_trials": max(for_shape(family.trials, shape), for_shape(family.tuned_trials, shape)),
            "space": {
                key: describe(each, family.conditions.get(key, {}))
                for key, each in resolve_space(family, process, shape, {}).items()
            },
        }
        for family in map(catalog.family, [*process.families, *process.late_families])
    ]
    return {
        "name": process.name,
        "summary": process.summary,
        "spectral": process.spectral,
        "inputs": [asdict(each) for each in process.inputs],
        "targets": [asdict(each) for each in process.targets],
        "features": dict(process.features),
        "families": families,
        "typical_rows": _TYPICAL_ROWS,
        "public_data": [asdict(each) for each in process.public_data],
        "problems": catalog.problems,
    }
