"""From a request's JSON to a model's input matrix, and from predictions to a reply."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from pydantic_core import from_json, to_json
from starlette.responses import Response

from stoker.runtime import Column, Predictor
from stoker.runtime.axes import parse_axis, parse_channels
from stoker.runtime.headers import key_of, readings
from stoker.runtime.locating import locate
from stoker.runtime.notes import Notes
from stoker.serving.batching import Job

MAX_ROWS = 200_000
MAX_FIELDS = 20_000
_MOST_LISTED, _LONGEST_NAME = 20, 300
_GUESSED_LENGTHS = range(4, 50)
"""Shorter names, such as `hhv` and `lhv`, are too near each other to tell a slip by."""
_NUMBER = frozenset({float, int, type(None)})
_LABEL = _NUMBER | {str}


class RefusalError(Exception):
    """A request that the caller can mend."""

    def __init__(self, message: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(message)
        self.field, self.status = field, status

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        return reply({"error": str(self), "field": self.field}, self.status, headers)


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = to_json(content, inf_nan_mode="null", fallback=lambda value: value.tolist())
    return Response(body, status, headers, "application/json")


def as_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    cells = [values.tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def band_fields(model: Predictor) -> list[str]:
    return [f"{band:.10g}" for band in model.spectrum.axis] if model.spectrum else []


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise RefusalError(f"A request holds at most {MAX_ROWS:,} rows. Send them in parts.", status=413)


def parse(body: bytes) -> dict[str, Any]:
    # Counted before parsing, since an empty object takes twenty times its bytes in memory.
    check_row_count(body.count(b"{") + body.count(b"[") - MAX_FIELDS)
    try:
        content = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RefusalError(f"The body is not JSON: {error}.", status=400) from error
    if not isinstance(content, dict):
        raise RefusalError('The body must be an object: one row for /predict, or {"rows": [...]} for /batch.')
    return content


class Intake:
    """Reads one request for one model. Fields that the model does not read are listed in `ignored`."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._plan = _Plan([], set(), set(), [])

    @property
    def ignored(self) -> list[str]:
        return self._plan.ignored

    def row(self, row: dict[str, Any]) -> Job:
        if isinstance(row.get("rows"), list) or isinstance(row.get("columns"), dict):
            raise RefusalError(
                "This path takes one row. Send several to /batch.", "rows" if "rows" in row else "columns"
            )
        job = self._take({name: [row[name]] for name in self._fields(row, "")}, 1, "{name}")
        if job.notes.blank[0]:
            raise self.blank(job.notes.text[0])
        return job

    def batch(self, content: dict[str, Any]) -> Job:
        if set(content) == {"rows"}:
            return self._rows(content["rows"])
        if set(content) == {"columns"}:
            return self._columns(content["columns"])
        stray = next((name[:100] for name in content if name not in ("rows", "columns")), "rows")
        raise RefusalError('The body must be {"rows": [{...}, ...]} or {"columns": {"name": [...], ...}}.', stray)

    def blank(self, note: str) -> RefusalError:
        """The refusal of a lone row that gets no prediction."""
        words = note.replace(",", " ").replace(";", " ").split()
        names = {column.name for column in self._model.inputs}
        return RefusalError(f"The row gets no prediction: {note}.", next((w for w in words if w in names), None))

    def _rows(self, rows: Any) -> Job:
        if not isinstance(rows, list) or not rows:
            raise RefusalError("rows must be a list of one or more objects.", "rows")
        check_row_count(len(rows))
        for i in (i for i, row in enumerate(rows) if not isinstance(row, dict)):
            raise RefusalError(f"rows[{i}] must be an object of named inputs.", f"rows[{i}]")
        fields = self._fields(dict.fromkeys(chain.from_iterable(rows)), "rows[0].")
        required = self._plan.required
        table = {}
        for name in fields:
            try:
                table[name] = [row[name] for row in rows] if name in required else [row.get(name) for row in rows]
            except KeyError:
                field = f"rows[{next(i for i, row in enumerate(rows) if name not in row)}].{name}"
                raise RefusalError(f"{field} is missing. Send null for a value that is not known.", field) from None
        return self._take(table, len(rows), "rows[{i}].{name}")

    def _columns(self, columns: Any) -> Job:
        if not isinstance(columns, dict):
            raise RefusalError("columns must be an object of named lists.", "columns")
        table = {name: columns[name] for name in self._fields(columns, "columns.")}
        count = max(len(cells) if isinstance(cells, list) else 0 for cells in table.values())
        check_row_count(count)
        for name, cells in table.items():
            if not isinstance(cells, list) or len(cells) != count or not count:
                wanted = f"{count} values, like the longest" if count else "one or more values"
                raise RefusalError(f"columns.{name} must be a list of {wanted}.", f"columns.{name}")
        return self._take(table, count, "columns.{name}[{i}]")

    def _fields(self, given: Iterable[str], prefix: str) -> list[str]:
        """Those of the given names that the model reads."""
        names = tuple(given)
        if len(names) > MAX_FIELDS or max(map(len, names), default=0) > _LONGEST_NAME:
            raise RefusalError(
                f"A request has at most {MAX_FIELDS:,} names, of {_LONGEST_NAME} characters.", status=413
            )
        self._plan = _plan(self._model, names, prefix)
        return self._plan.fields

    def _take(self, table: Mapping[str, Sequence[Any]], rows: int, place: str) -> Job:
        if not set(map(type, chain.from_iterable(table.values()))) <= {float}:
            for name, cells in table.items():
                _check_cells(name, cells, name in self._plan.labels, place)
        notes = Notes(rows)
        return Job(self._model.take(table, notes), notes, self._model.known_by_label(table))


@dataclass(frozen=True)
class _Plan:
    """What a request's names alone decide; most requests repeat them."""

    fields: list[str]
    required: set[str]
    labels: set[str]
    ignored: list[str]


@lru_cache(maxsize=16)
def _plan(model: Predictor, names: tuple[str, ...], prefix: str) -> _Plan:
    fields: list[str] = []
    required, labels = set(), set()
    if model.spectrum:
        bands = (parse_channels if model.spectrum.numbered else parse_axis)(names)
        if bands is None:
            first, by = band_fields(model)[0], "number" if model.spectrum.numbered else "wavelength in nm"
            raise RefusalError(f'Name each band by its {by}, as in {{"{first}": 0.41}}.', prefix + first)
        fields = [names[position] for position in bands[0].tolist()]
        required = set(fields)
    else:
        columns = (*model.inputs, *model.constants)
        places = locate((*columns, *model.targets), names)
        taken = {place.header for place in places if place}
        del places[len(columns) :]
        for column, place in zip(columns, places, strict=True):
            needed = column.required and column in model.inputs
            if place is None and (needed or not any(places)):
                raise RefusalError(f"The input {column.label} is missing.", prefix + column.name)
            if place:
                fields.append(place.header)
                required.update([place.header] * needed)
                labels.update([place.header] * (column.categories is not None))
        absent = [column for column, place in zip(model.inputs, places, strict=False) if place is None]
        _refuse_misspellings(absent, (name for name in names if name not in taken), prefix)
    read = set(fields)
    if model.feedstocks is None and model.group_header:
        groups = [name for name in names if name not in read and key_of(name) == key_of(model.group_header)]
        fields += groups
        labels.update(groups)
        read.update(groups)
    return _Plan(fields, required, labels, [name for name in names if name not in read][:_MOST_LISTED])


def _refuse_misspellings(absent: Sequence[Column], spare: Iterable[str], prefix: str) -> None:
    """A field that is one slip of the keyboard from an absent input was meant as that input."""
    meant = {slip: c.name for c in absent for text in (c.name, c.header) for slip in _slips(text)}
    for name in spare if meant else ():
        for slip in sorted(_slips(name) & meant.keys()):
            raise RefusalError(
                f"{name!r} is not an input, and {meant[slip]} is absent. Correct the spelling or, if it is something "
                f"else, also send {meant[slip]} as null.",
                prefix + name,
            )


def _slips(name: str) -> set[tuple[str, str]]:
    """Two names share one of these if they have the same digits, and a letter was added, lost, changed or moved."""
    key = readings(name)[0].key
    digits = "".join(filter(str.isdigit, key))
    return {(key[:i] + key[i + 1 :], digits) for i in range(len(key) + 1)} if len(key) in _GUESSED_LENGTHS else set()


def _check_cells(name: str, cells: Sequence[Any], label: bool, place: str) -> None:
    allowed, found = _LABEL if label else _NUMBER, set(map(type, cells))
    if found <= allowed and int not in found:
        return
    for i, cell in enumerate(cells):
        if type(cell) not in allowed or (type(cell) is int and cell.bit_length() > 1000):
            field = place.format(name=name, i=i)
            raise RefusalError(f"{field} must be {'text' if label else 'a number'}, not {reprlib.repr(cell)}.", field)
