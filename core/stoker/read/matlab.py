"""MAT files: plain matrices, structs, and the DataSet objects of PLS_Toolbox.

Versions up to 7 are read, and scans may be rows or columns. Name the axis `wavelengths`. Narrow variables with a value
for each scan become columns. What a DataSet's `include` excludes is left out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from stoker.read.findings import Finding, row_list
from stoker.read.limits import check_limit
from stoker.read.scans import Scans, roughness
from stoker.read.sheet_option import choose
from stoker.read.table import ID_HEADER
from stoker.runtime import StokerError
from stoker.runtime.axes import is_numbered, parse_axis, stated_unit
from stoker.runtime.parts import Array

_FEWEST_BANDS = 16
_AXIS_NAME = re.compile(r"wave|lambda|freq|axis|varlabel|(?<![a-z])(?:nm|um|wls?|wn|wvl|bands)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class _Variable:
    values: Array
    samples: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    axis: Array | None = None
    unit: str = ""
    included: tuple[Array, Array] | None = None
    """For a DataSet, masks of the rows and of the columns that are in use."""


def read_mat(path: Path, block: str | None) -> Scans:
    """The matrix of spectra named `block` in the file at `path`, with the narrow variables that have as many rows."""
    try:
        check_limit(path.name, sum(np.prod(shape, dtype=float) for _, shape, _ in whosmat(path)), "cells")
        variables = dict(_variables(loadmat(path, simplify_cells=True)))
    except NotImplementedError as error:
        raise StokerError(
            f"{path.name} is a MAT file of version 7.3. In MATLAB, save it with the option -v7."
        ) from error
    axes = {name: variable.values for name, variable in variables.items() if _is_axis(name, variable.values)}
    shapes = {n: v.values.shape for n, v in variables.items() if v.values.ndim == 2 and v.values.dtype.kind in "iuf"}
    named = {len(axis) for name, axis in axes.items() if _AXIS_NAME.search(name)}
    wide = [name for name, shape in shapes.items() if shape[1] >= _FEWEST_BANDS or shape[0] in named]
    wide = wide or [name for name, shape in shapes.items() if shape[0] in map(len, axes.values())]
    if not wide:
        raise StokerError(f"{path.name} has no matrix of spectra. Save one with a row for each scan.")
    findings: list[Finding] = []
    wide.sort(key=lambda name: (not named & set(shapes[name]), -shapes[name][0]))
    name = choose(wide, block, path.name, "variable", findings)
    spectra, axis_name = variables[name], ""
    x, axis, unit = spectra.values, spectra.axis, spectra.unit
    if spectra.included is None and _scans_are_columns(x, axes, variables, f"{name} in {path.name}"):
        x = x.T
        findings.append(Finding(f"Each column of {name} in {path.name} is a scan."))
    if axis is None:
        fitting = [key for key in axes if len(axes[key]) == x.shape[1]]
        axis_name = max(fitting, key=lambda key: _rank(key, axes[key]), default="")
        axis, unit = axes.get(axis_name, np.arange(x.shape[1]) + 1), stated_unit(axis_name)

    others: dict[str, Any] = {}
    for key, variable in variables.items():
        if key not in (name, axis_name):
            for label, column in _columns(key, variable, len(x), key in wide):
                others[label if label not in others else f"{key}.{label}"] = column
    samples = np.array(spectra.samples or [str(sample).strip() for sample in others.pop("sample", ())])
    if spectra.included and not all(mask.all() for mask in spectra.included):
        rows, bands = spectra.included
        samples = samples if len(samples) else np.arange(1, len(x) + 1).astype(str)
        x, axis, samples = x[rows][:, bands], axis[bands], samples[rows]
        others = {label: column[rows] for label, column in others.items()}
        lost = [row_list(np.flatnonzero(~rows) + 1)] * (not rows.all()) + [f"{(~bands).sum()} bands"] * (
            not bands.all()
        )
        findings.append(Finding(f"What the 'include' of {name} excludes was left out: {' and '.join(lost)}."))
    return Scans.on(axis, unit, x, path.name, samples=samples.tolist(), others=others, findings=findings)


def _scans_are_columns(x: Array, axes: dict[str, Array], variables: dict[str, _Variable], source: str) -> bool:
    """By an axis that is named so; or else by the other variables' lengths and by which way the values are smooth."""

    def side(lengths: set[int]) -> int:
        return (x.shape[0] in lengths) - (x.shape[1] in lengths)

    if named := side({len(axis) for name, axis in axes.items() if _AXIS_NAME.search(name)}):
        return named > 0
    down, along = roughness(x)
    votes = [
        side({len(axis) for name, axis in axes.items() if _rank(name, axis)[1] and not _is_small(axis)}),
        -side({len(v.values) for name, v in variables.items() if name not in axes and v.values.ndim == 1}),
        int(down < along / 2) - int(along < down / 2),
    ]
    if any(votes) and not sum(votes):
        raise StokerError(f"The scans of {source} could be its rows or its columns. Save the axis as 'wavelengths'.")
    return sum(votes) > 0 or (not any(votes) and x.shape[1] < _FEWEST_BANDS)


def _rank(name: str, axis: Array) -> tuple[bool, bool]:
    """Whether a variable is named as an axis, and whether its values can be wavelengths."""
    found = _parsed(axis)
    return bool(_AXIS_NAME.search(name)), found is not None and not is_numbered(found[1])


def _is_small(axis: Array) -> bool:
    """Whether its numbers could as well be a dilution series as µm."""
    return axis.dtype.kind in "iuf" and bool(is_numbered(np.sort(axis)))


def _parsed(values: Array) -> tuple[Array, Array] | None:
    try:
        return parse_axis(map(str, values))
    except StokerError:  # Labels that repeat are no axis.
        return None


def _columns(name: str, variable: _Variable, scans: int, wide: bool) -> Iterator[tuple[str, Array]]:
    """The columns of a narrow variable that has a value for each scan. What a DataSet excludes is a gap."""
    values = variable.values
    if values.ndim == 2 and len(values) != scans and variable.included is None:
        values = values.T
    if values.ndim > 2 or len(values) != scans or (wide and values.size >= scans * _FEWEST_BANDS):
        return
    columns = values.reshape(scans, -1).T
    labels = variable.labels or ([name] if len(columns) == 1 else [f"{name}_{j + 1}" for j in range(len(columns))])
    for j, (label, column) in enumerate(zip(labels, columns, strict=True)):
        if variable.included is None:
            yield label, column
        elif variable.included[1][j]:
            yield label, np.where(variable.included[0], column, np.nan)


def _variables(content: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, _Variable]]:
    for name, value in content.items():
        if isinstance(value, dict) and {"data", "label", "axisscale"} <= value.keys():
            yield prefix + name, _data_set(value)
        elif isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.size:
            yield prefix + name, _Variable(value)


def _data_set(fields: dict[str, Any]) -> _Variable:
    samples, labels = (tuple(str(text).strip() for text in _first_set(fields["label"], mode)[0]) for mode in (0, 1))
    axis, axis_name = _first_set(fields["axisscale"], 1)
    values = np.asarray(fields["data"])
    if values.ndim > 2:
        return _Variable(values)
    include = fields.get("include", fields.get("includ"))
    kept = [np.ravel(np.asarray(cell[0] if _is_cell(cell) else cell)) for cell in (() if include is None else include)]
    if values.ndim < 2:  # Loading drops a dimension of one.
        values = values.reshape((1, -1) if max(len(axis), len(labels)) > 1 else (-1, 1))
    masks = [np.isin(np.arange(n) + 1, kept[mode]) if kept else np.ones(n, bool) for mode, n in enumerate(values.shape)]
    variable = _Variable(values, samples, labels, included=(masks[0], masks[1]))
    if len(axis) and not (_rank("", np.array(labels))[1] and not _rank("", axis)[1]):
        return replace(variable, axis=axis, unit=stated_unit(axis_name))
    return replace(variable, axis=np.array(labels)) if _is_axis("", np.array(labels)) else variable


def _first_set(field: Any, mode: int) -> tuple[Array, str]:
    """The first filled set of a DataSet's labels or scales, and its name. `field` is modes × (values, name) × sets."""
    cells = field[mode]
    for values, name in cells.T if getattr(cells, "ndim", 1) == 2 else [cells]:
        if np.size(values):
            return np.atleast_1d(values), str(name)
    return np.array([]), ""


def _is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _is_axis(name: str, values: Array) -> bool:
    """Ordered, and named as an axis or nearly evenly spaced; and not the numbers of the samples."""
    named = _AXIS_NAME.search(name)
    ids = not named and values.dtype.kind in "iuf" and ID_HEADER.search(name.removesuffix("s"))
    if values.ndim != 1 or len(values) < _FEWEST_BANDS or ids:
        return False
    if values.dtype.kind in "UO":
        found = _parsed(values)
        if found is None or len(found[0]) < len(values) or is_numbered(found[1]):
            return False
        values = found[1][np.argsort(found[0])]
    steps = np.diff(values.astype(float))
    ratios = steps[1:] / np.where(steps[:-1] == 0, np.nan, steps[:-1])
    counts = values[0] <= 1 and (steps == 1).all()
    return bool((ratios > 0).all() and (named or np.median(np.abs(ratios - 1)) < 0.1) and not counts)
