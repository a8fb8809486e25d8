"""Reading a user's file or frame for a trained model. The runtime converts the numbers, as it does under MLflow."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stoker.read import Table, read_table
from stoker.read.reference import join_reference
from stoker.runtime import Column, Predictor, StokerError
from stoker.runtime.axes import parse_axis
from stoker.runtime.bases import stated_basis
from stoker.runtime.headers import key_of, readings
from stoker.runtime.intake import UnknownUnitError, in_models_unit, nearest_header
from stoker.runtime.locating import Place, locate
from stoker.runtime.notes import Notes
from stoker.runtime.parts import Array
from stoker.runtime.units import conversion

File: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = pd.DataFrame | File


@dataclass(frozen=True)
class Reading:
    """A table as a model sees it; `model.predict_matrix(x, notes, known)` predicts it."""

    x: Array
    notes: Notes
    known: Array
    y: Array
    """(rows, the model's targets) in its units, derived where a formula allows; NaN where the file has none."""
    rows: Array
    """Each row's number in the file."""
    table: Table
    labels: list[str]
    """Each row's sample; empty where the file names none."""
    remarks: list[str]
    """About the file as a whole."""
    names: Mapping[str, str]
    """The headers that are not bands, by the name under which the model sees each."""
    others: Sequence[str]
    """The headers that are not bands, nor the model's numeric inputs, nor its targets."""


def read_for_model(
    model: Predictor,
    data: Data,
    sheet: str | None = None,
    reference: File | None = None,
    columns: Mapping[str, str] | None = None,
) -> Reading:
    """The inputs and any measured targets, which may stand in a second file, `reference`."""
    return _with_measurements(model, _take(model, data, sheet, columns or {}), reference)


def _with_measurements(model: Predictor, taken: Reading, reference: File | None) -> Reading:
    from stoker.schema.labels import sample_header  # Imported on use, so that a plain prediction starts sooner.
    from stoker.schema.meaning import header_like
    from stoker.schema.measured_targets import measured_targets
    from stoker.schema.remarks import Remarks

    rest = _under_names(taken.table, taken.names)
    trained = model.record.get("reading", {}).get("sample")
    sample = header_like(rest, trained) if trained else None
    if reference is not None:
        rest = join_reference(rest, read_table(reference), sample)
    sample = rest.sample or sample or sample_header(rest)
    remarks = Remarks(list(rest.findings))
    y = measured_targets(model, rest, taken.x, remarks)
    labels = rest.text(sample).tolist() if sample else [""] * len(y)
    said = [*taken.remarks, *(finding.message for finding in remarks.findings)]
    return replace(taken, y=y, rows=rest.rows, labels=labels, remarks=said)


def _under_names(table: Table, names: Mapping[str, str]) -> Table:
    """The columns that `names` gives by name, under those names, and with no findings."""

    def renamed(by_header: Mapping[str, Any]) -> dict[str, Any]:
        return {name: by_header[header] for name, header in names.items() if header in by_header}

    frame = table.frame[list(names.values())].set_axis(list(names), axis=1)
    parts = {part: renamed(getattr(table, part)) for part in ("unreadable", "headings", "raw")}
    return replace(table, frame=frame, findings=(), **parts)  # type: ignore[arg-type]


def predict_data(
    model: Predictor,
    data: Data,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    limits: File | None = None,
) -> pd.DataFrame:
    """`Predictor.predict` for a DataFrame or a file. `columns` gives the model's names by header."""
    if limits is not None:
        from stoker.schema.grades import Limits

        return Limits.read(limits, model.targets).grade(predict_data(model, data, sheet, columns))
    frame = data if isinstance(data, pd.DataFrame) and data.columns.nlevels == 1 and not columns else None
    if frame is not None and (not model.spectrum or parse_axis(frame.columns)):
        with suppress(UnknownUnitError):
            return Predictor.predict(model, frame)
    taken = _take(model, data, sheet, columns or {})
    return model.as_frame(model.predict_matrix(taken.x, taken.notes, taken.known), taken.table.frame.index)


def predict_batch(
    model: Predictor,
    data: Data,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    version: str = "",
    *,
    reference: File | None = None,
    limits: File | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table that `stoker predict` writes, and remarks on the file.

    The file's own columns that the model does not know come first, then the predictions with any laboratory
    values, their classes by `limits`, their units and `version`.
    """
    classes = None
    if limits is not None:
        from stoker.schema.grades import Limits

        classes = Limits.read(limits, model.targets)
    taken = _take(model, data, sheet, columns or {})
    places = locate([*model.inputs, *model.targets], list(taken.names))[len(model.inputs) :]
    measured: dict[str, Any] = {}
    if reference is not None or any(places):
        try:
            taken = _with_measurements(model, taken, reference)
            pairs = zip(model.targets, taken.y.T, strict=True)
            measured = {column.name: values for column, values in pairs if not np.isnan(values).all()}
        except StokerError as error:
            if reference is not None:
                raise
            taken.remarks.append(f"The laboratory values are kept as typed, and are not converted. {error}")
            taken = replace(taken, others=[*taken.others, *(taken.names[place.header] for place in places if place)])
    predicted: dict[str, Any] = {}
    for name, values in model.predict_matrix(taken.x, taken.notes, taken.known).items():
        predicted[name] = values
        if name.endswith("_high") and (target := name.removesuffix("_high")) in measured:
            predicted[f"{target}_measured"] = measured[target]
    if classes:
        predicted |= classes.classify(predicted)
    for column in model.targets:
        if meaning := ", ".join(filter(None, (column.unit, column.basis))):
            predicted[f"{column.name}_unit"] = meaning
    predicted["model"] = version or getattr(model, "reference", "") or model.process
    kept = {}
    for header in taken.others:
        name = header
        while name in predicted or name in kept:
            name = f"given {name}"
        kept[name] = taken.table.original(header)
    frame = pd.DataFrame(kept | predicted, index=taken.table.frame.index)
    if classes:
        frame.attrs["lot"] = classes.lot(frame)
    return frame, [*taken.remarks, *(classes.notes if classes else ())]


def _take(model: Predictor, data: Data, sheet: str | None, names: Mapping[str, str]) -> Reading:
    """The inputs alone: `y` and `labels` are empty."""
    spectral = model.spectrum is not None
    table = read_table(data, sheet=sheet, spectral=spectral)
    if not len(table.rows):
        raise StokerError(f"{table.source} has headers and no rows. Fill it in.")
    found = parse_axis(table.frame.columns) if spectral else None
    bands = set(table.frame.columns[found[0]]) if found else set()
    # By the name under which the runtime is to see each column, its header.
    headers = _renamed(model, table, names) if names else {header: header for header in table.frame.columns}
    if table.headings and not spectral:
        headers = _under_headings(model, table, headers)
    offered = [name for name in headers if name not in bands]
    columns = (*model.inputs, *model.constants, *model.targets)
    notes, remarks = Notes(len(table.rows)), [finding.message for finding in table.findings]
    try:
        places = locate(columns, offered)
        as_headed = [p.header for p in places[: len(model.inputs)] if p and headers[p.header] == p.header]
        _refuse_repeated_headers(model, table, as_headed, offered)
        cells: dict[str, Any] = dict.fromkeys(offered, ())
        for column, place in zip(columns[: -len(model.targets)], places, strict=False):
            if place and column.categories is not None:
                cells[place.header] = table.text(headers[place.header])
            elif place:
                del cells[place.header]
                cells |= _numbers(table, headers[place.header], place, column, notes, remarks)
        x = model.take(table.frame if spectral else cells, notes)
    except StokerError as error:
        raise StokerError(f"{table.source}: {error}") from error

    read = {place.header for column, place in zip(columns, places, strict=True) if place and column.categories is None}
    spare = [name for name in offered if name not in {place.header for place in places if place}]
    for column in (column for column, place in zip(model.inputs, places, strict=False) if place is None):
        near = nearest_header(column, spare)
        hint = f' If it is {headers[near]!r}, add --column "{headers[near]}={column.name}".' if near else ""
        remarks.append(f"{table.source} has no column for {column.label}.{hint}")
    groups = [name for name in offered if model.group_header and key_of(name) == key_of(model.group_header)]
    known = model.may_be_known({model.group_header: table.text(headers[groups[0]])} if groups else {})
    others = [headers[name] for name in offered if name not in read]
    known = model.recognise(x, known)
    seen_as = {name: headers[name] for name in offered}
    return Reading(x, notes, known, np.empty((len(x), 0)), table.rows, table, [], remarks, seen_as, others)


def _refuse_repeated_headers(model: Predictor, table: Table, inputs: Sequence[str], offered: Sequence[str]) -> None:
    """Refuse an input's header that stands over two different columns, unless it did in training too."""
    trained = {entry["header"] for entry in model.record.get("reading", {}).get("columns", ())}
    for header in inputs:
        twin = f"{header} #2"
        if twin in offered and twin not in trained and not table.frame[header].equals(table.frame[twin]):
            remedy = f'Remove one, or add --column "{twin}=ignore".'
            raise StokerError(f"Two columns are headed {header!r}, and they differ. {remedy}")


def _numbers(
    table: Table, header: str, place: Place, column: Column, notes: Notes, remarks: list[str]
) -> dict[str, Array]:
    """A column for the runtime, under the header to give it: with its unreadable cells, and in a unit that it knows."""
    numeric = table.as_numbers(header)
    remarks += [finding.message for finding in numeric.findings[len(table.findings) :]]
    values, given_as = numeric.frame[header].to_numpy(), place.header
    if conversion(place.unit, column.unit) is None:
        from stoker.schema.units import convert

        if way := convert(place.unit, column.unit, column.called):
            (values, note), given_as = in_models_unit(column, values, place.unit, way), f"{column.name} [{place.basis}]"
            notes.add(np.ones(len(values), dtype=bool), note)
    if unreadable := numeric.unreadable.get(header):
        values = values.astype(object)
        where = np.flatnonzero(np.isin(table.rows, list(unreadable)))
        values[where] = [unreadable[row] for row in table.rows[where]]
    return {given_as: values}


def _under_headings(model: Predictor, table: Table, headers: Mapping[str, str]) -> dict[str, str]:
    """`headers`, with what a merged heading says of a column written into its name, since the runtime sees no more."""
    from stoker.declare.process import Quantity
    from stoker.schema.feed_or_product import origin_by_headings
    from stoker.schema.meaning import Meaning, own_name
    from stoker.schema.units import convert

    columns = (*model.inputs, *model.constants, *model.targets)
    trained = {entry["header"] for entry in model.record.get("reading", {}).get("columns", ())}
    renamed: dict[str, str] = {}
    for name, header in headers.items():
        above, own = table.headings.get(header, ())[:-1], own_name(table, header)
        # A repeated name's header holds its heading, so the training header has the same one.
        if above and name == header and not (header in trained and header != own):
            column = next((c for c, place in zip(columns, locate(columns, [own]), strict=True) if place), None)
            if column and column.role == "feedstock" and origin_by_headings(above) == "product":
                name = f"product {own}"
            elif column and column.categories is None:
                reading = readings(own)[0]
                meaning = Meaning.of(table, header, Quantity(column.name), reading)
                unit = meaning.unit if header not in trained and convert(meaning.unit, column.unit) else reading.unit
                basis = stated_basis(meaning.bases, column.basis) if column.basis else ""
                known = header == column.header and basis in ("", column.header_basis or column.basis)
                stated = ", ".join(filter(None, (unit, basis)))
                name = own if known or not stated else f"{reading.name} [{stated}]"
        is_taken = name in renamed or headers.get(name, header) != header
        renamed[header if is_taken else name] = header
    return renamed


def _renamed(model: Predictor, table: Table, names: Mapping[str, str]) -> dict[str, str]:
    from stoker.schema.matching import IGNORE
    from stoker.schema.meaning import find_header

    chosen = {}
    columns = (*model.inputs, *model.constants, *model.targets)
    for text, name in names.items():
        header = find_header(table, text, "--column")
        if name.casefold() not in IGNORE and name != model.group_header and not any(locate(columns, [name])):
            known = ", ".join(column.name for column in model.inputs)
            raise StokerError(f"The model has no column named {name!r}, for --column. Its inputs are {known}.")
        asked, own = readings(name)[0], readings(header)[0]
        meaning = ", ".join(filter(None, (asked.unit or own.unit, *(asked.bases or own.bases))))
        chosen[header] = "" if name.casefold() in IGNORE else f"{asked.name} [{meaning}]" if meaning else name
    given = [name for name in chosen.values() if name]
    if len(set(given)) < len(given):
        raise StokerError("--column gives one name to two columns. Keep one.")
    # What the user named is preferred to a header that would have been taken for the same column.
    claimed = [column for column, place in zip(columns, locate(columns, given), strict=True) if place]
    rivals = {h for h in table.frame.columns if h not in chosen and claimed and any(locate(claimed, [h]))}
    renamed = {chosen.get(header, header): header for header in table.frame.columns if header not in rivals}
    return {name: header for name, header in renamed.items() if name}
