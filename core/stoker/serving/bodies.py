"""From a request's JSON to a model's input matrix, and from predictions to a reply.

Fields are matched as a file's headers are, and a number may be sent as text. A field that is one mistyped letter from
an absent input is refused; if it means something else, send the input too, as null.
"""

import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json
from starlette.responses import Response

from stoker.runtime import Column, Notes, Predictor, StokerError
from stoker.runtime.axes import parse_axis, parse_channels
from stoker.runtime.headers import key_of, readings
from stoker.runtime.intake import UnknownUnitError
from stoker.runtime.locating import label_of, locate
from stoker.serving.batcher import InputRows

MAX_ROWS = 200_000
MAX_FIELDS = 20_000
MAX_CELLS = 10_000_000
_ROWS_AT_ONCE = 2000
_MOST_LISTED, _LONGEST_NAME = 20, 300
_GUESSED_LENGTHS = range(4, 50)
"""Shorter names, such as `x1` and `y1`, often differ by one letter on purpose."""
_CELL = frozenset({float, int, str, type(None)})
_LARGEST_INTEGER = 10**60


class RequestError(Exception):
    """An error in a request, which the caller can correct."""

    def __init__(self, message: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(message)
        self.field, self.status = field, status

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        headers = {"Retry-After": "5"} if self.status == 503 else headers
        return reply({"error": str(self), "field": self.field}, self.status, headers)


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_json(content), status, headers, "application/json")


def json_parts(about: dict[str, Any], columns: Mapping[str, Any], by_rows: bool) -> Iterator[bytes]:
    """The JSON of `about` and the `predictions`, a little at a time, which bounds the memory."""
    starts = range(0, len(columns["note"]), _ROWS_AT_ONCE)
    blocks = ({name: values[i : i + _ROWS_AT_ONCE] for name, values in columns.items()} for i in starts)
    parts = map(_json_rows, blocks) if by_rows else (_json({name: values})[1:-1] for name, values in columns.items())
    yield _json(about)[:-1] + b',"predictions":' + (b"[" if by_rows else b"{")
    for i, part in enumerate(parts):
        yield b"," * (i > 0) + part
    yield b"]}" if by_rows else b"}}"


def _json(content: Any, indent: int | None = None) -> bytes:
    return to_json(content, indent=indent, inf_nan_mode="null", fallback=lambda value: value.tolist())


def _json_rows(columns: Mapping[str, Any]) -> bytes:
    """The JSON of `as_rows`, without its brackets. A dict for each row would take longer than all the numbers."""
    cells = np.column_stack([values.astype(object) for values in columns.values()])
    # With an indent each cell has a line, and JSON escapes the line breaks in text. The names go between the lines.
    lines = _json(cells.ravel().tolist(), indent=0)[2:-2].replace(b"%", b"%%").replace(b",\n", b"%b")
    first, *others = (_json(name) + b":" for name in columns)
    between = (*(b"," + name for name in others), b"},{" + first) * len(cells)
    return b"{" + first + lines % between[:-1] + b"}"


def as_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    cells = [values.tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def input_fields(model: Predictor) -> dict[str, Column]:
    """Each column of the input matrix, by its field in a request. A band's field is its bare wavelength or number."""
    # A name that was the training header stands for that header's basis, which may not be the model's.
    names = [c.label if c.header_basis and label_of(c.header) == label_of(c.name) else c.name for c in model.inputs]
    names = [f"{band:.10g}" for band in model.spectrum.axis] if model.spectrum else names
    return dict(zip(names, model.layout.columns, strict=True))


def group_field(model: Predictor) -> str | None:
    """The field that names a row's training group, for a model that cannot recognise it by its analysis."""
    return model.group_header if model.group_header and model.feedstocks is None else None


def check_size(rows: int, cells: int = 0) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        message = f"A request holds at most {MAX_ROWS:,} rows and {MAX_CELLS:,} values. Send them in parts."
        raise RequestError(message, status=413)


def check_names(names: Collection[str]) -> None:
    if len(names) > MAX_FIELDS or max(map(len, names), default=0) > _LONGEST_NAME:
        raise RequestError(f"A request has at most {MAX_FIELDS:,} names, of {_LONGEST_NAME} characters.", status=413)


def parse(body: bytes) -> dict[str, Any]:
    # Counted before parsing, since an empty object takes twenty times its bytes in memory.
    check_size(body.count(b"{") + body.count(b"[") - MAX_FIELDS, body.count(b","))
    try:
        content = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RequestError(f"The body is not JSON: {error}.", status=400) from error
    if not isinstance(content, dict):
        raise RequestError('The body must be an object: one row for /predict, or {"rows": [...]} for /batch.')
    return content


class RequestReader:
    """Reads one request for one model. Fields that the model does not read are listed in `ignored`."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._plan = _Plan([], set(), [])

    @property
    def ignored(self) -> list[str]:
        return self._plan.ignored

    def row(self, row: dict[str, Any]) -> InputRows:
        if isinstance(row.get("rows"), list) or isinstance(row.get("columns"), dict):
            field = "rows" if "rows" in row else "columns"
            raise RequestError("This path takes one row. Send several to /batch.", field)
        job = self._take({name: [row[name]] for name in self._fields(row, "")}, 1, "{name}", lambda n: [row[n]])
        if job.notes.blank[0]:
            raise self.blank(job.notes.text[0])
        return job

    def batch(self, content: dict[str, Any]) -> InputRows:
        if set(content) == {"rows"}:
            return self._rows(content["rows"])
        if set(content) == {"columns"}:
            return self._columns(content["columns"])
        stray = next((name[:100] for name in content if name not in ("rows", "columns")), "rows")
        raise RequestError('The body must be {"rows": [{...}, ...]} or {"columns": {"name": [...], ...}}.', stray)

    def blank(self, note: str) -> RequestError:
        """The error for a single row that gets no prediction."""
        named = (c.name for c in self._model.inputs if re.search(rf"(?<!\S){re.escape(c.name)}(?![^ ,;])", note))
        return RequestError(f"The row gets no prediction: {note}.", min(named, key=note.index, default=None))

    def _rows(self, rows: Any) -> InputRows:
        if not isinstance(rows, list) or not rows:
            raise RequestError("rows must be a list of one or more objects.", "rows")
        check_size(len(rows), len(rows) * len(self._model.inputs))
        for i in (i for i, row in enumerate(rows) if not isinstance(row, dict)):
            raise RequestError(f"rows[{i}] must be an object of named inputs.", f"rows[{i}]")
        alike = len(set().union(*rows)) == len(rows[0])  # A set is quicker, but loses the names' order.
        fields = self._fields(rows[0] if alike else dict.fromkeys(chain.from_iterable(rows)), "rows[0].")
        required = self._plan.required
        table = {}
        for name in fields:
            try:
                table[name] = [row[name] for row in rows] if name in required else [row.get(name) for row in rows]
            except KeyError:
                field = f"rows[{next(i for i, row in enumerate(rows) if name not in row)}].{name}"
                raise RequestError(f"{field} is missing. Send null for a value that is not known.", field) from None
        return self._take(table, len(rows), "rows[{i}].{name}", lambda name: [row.get(name) for row in rows])

    def _columns(self, columns: Any) -> InputRows:
        if not isinstance(columns, dict):
            raise RequestError("columns must be an object of named lists.", "columns")
        table = {name: columns[name] for name in self._fields(columns, "columns.")}
        count = max(len(cells) if isinstance(cells, list) else 0 for cells in table.values())
        check_size(count, count * len(self._model.inputs))
        for name, cells in table.items():
            if not isinstance(cells, list) or len(cells) != count or not count:
                wanted = f"{count} values, like the longest" if count else "one or more values"
                raise RequestError(f"columns.{name} must be a list of {wanted}.", f"columns.{name}")
        return self._take(table, count, "columns.{name}[{i}]", columns.get)

    def _fields(self, given: Iterable[str], prefix: str) -> list[str]:
        """Those of the given names that the model reads."""
        check_names(names := tuple(given))
        self._plan = _plan(self._model, names, prefix)
        return self._plan.fields

    def _take(
        self, table: Mapping[str, Sequence[Any]], rows: int, place: str, cells_of: Callable[[str], Any]
    ) -> InputRows:
        """`cells_of` gives an ignored field's cells. As in a file, its texts may prove the decimal mark."""
        if not (types := set(map(type, chain.from_iterable(table.values())))) <= _CELL - {int}:
            table = {name: _cells(name, cells, place) for name, cells in table.items()}
        for name in self.ignored if str in types and not self._model.spectrum else ():
            if isinstance(cells := cells_of(name), list) and len(cells) == rows and str in set(map(type, cells)):
                table = {**table, name: [cell if type(cell) is str else None for cell in cells]}
        notes = Notes(rows)
        try:
            return InputRows(self._model.take(table, notes), notes, self._model.may_be_known(table))
        except UnknownUnitError:  # The reader of files knows more units, and is slower.
            import pandas as pd

            from stoker.schema.prediction import read_for_model

            reading = read_for_model(self._model, pd.DataFrame(table))
            return InputRows(reading.x, reading.notes, reading.known)
        except StokerError as error:
            raise RequestError(str(error), next((name for name in table if repr(name) in str(error)), None)) from error


class _Plan(NamedTuple):
    """How to read a request with these field names. It is cached, since most requests repeat them."""

    fields: list[str]
    required: set[str]
    ignored: list[str]


@lru_cache(maxsize=16)
def _plan(model: Predictor, names: tuple[str, ...], prefix: str) -> _Plan:
    if model.spectrum:
        fields = _band_fields(model, model.spectrum.numbered, names, prefix)
        required = set(fields)
    else:
        found = _table_fields(model, names, prefix)
        fields = list(found)
        required = {name for name, column in found.items() if column.required and column in model.inputs}
    group = model.group_header
    groups = [name for name in names if key_of(name) == key_of(group) and name not in fields] if group else []
    read = {*fields, *groups}
    return _Plan(fields + groups, required, [n for n in names if n not in read][:_MOST_LISTED])


def _band_fields(model: Predictor, numbered: bool, names: Sequence[str], prefix: str) -> list[str]:
    if (bands := (parse_channels if numbered else parse_axis)(names)) is None:
        first, by = next(iter(input_fields(model))), "number" if numbered else "wavelength in nm"
        raise RequestError(f'Name each band by its {by}, as in {{"{first}": 0.41}}.', prefix + first)
    return [names[position] for position in bands[0].tolist()]


def _table_fields(model: Predictor, names: Sequence[str], prefix: str) -> dict[str, Column]:
    columns = (*model.inputs, *model.constants)
    places = locate((*columns, *model.targets), names)
    found = {place.header: column for column, place in zip(columns, places, strict=False) if place}
    absent = [column for column, place in zip(model.inputs, places, strict=False) if place is None]
    if needed := next((column for column in absent if column.required or not found), None):
        raise RequestError(f"The input {needed.label} is missing.", prefix + needed.name)
    taken = {place.header for place in places if place}
    _refuse_misspellings(absent, (name for name in names if name not in taken), prefix)
    return found


def _refuse_misspellings(absent: Sequence[Column], spare: Iterable[str], prefix: str) -> None:
    """A field that is one typing error away from an absent input is taken for a misspelling."""
    meant = {typo: c.name for c in absent for text in (c.name, c.header) for typo in _typo_keys(text)}
    for name in spare if meant else ():
        for typo in sorted(_typo_keys(name) & meant.keys()):
            raise RequestError(
                f"{name!r} is not an input, and {meant[typo]} is absent. Correct the spelling or, if it is something "
                f"else, also send {meant[typo]} as null.",
                prefix + name,
            )


def _typo_keys(name: str) -> set[tuple[str, str]]:
    """Two names share one of these if they have the same digits, and a letter was added, lost, changed or moved."""
    key = readings(name)[0].key
    digits = "".join(filter(str.isdigit, key))
    return {(key[:i] + key[i + 1 :], digits) for i in range(len(key) + 1)} if len(key) in _GUESSED_LENGTHS else set()


def _cells(name: str, cells: Sequence[Any], place: str) -> Sequence[Any]:
    """Numbers, texts and nulls. An integer of absurd length becomes the text that it would be in a file."""
    found = set(map(type, cells))
    for i in (i for i, cell in enumerate(cells) if type(cell) not in _CELL) if found - _CELL else ():
        field = place.format(name=name, i=i)
        raise RequestError(f"{field} must be a number or text, not {reprlib.repr(cells[i])}.", field)
    return [str(c) if type(c) is int and abs(c) >= _LARGEST_INTEGER else c for c in cells] if int in found else cells
