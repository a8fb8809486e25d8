"""From a request's JSON to a model's input matrix, and from predictions to a reply."""

import reprlib
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from pydantic_core import from_json, to_json
from starlette.responses import Response

from stoker.runtime import Predictor
from stoker.runtime.axes import parse_axis
from stoker.runtime.notes import Notes
from stoker.serving.batching import Job

MAX_ROWS = 200_000
MAX_FIELDS = 20_000
_MOST_LISTED = 20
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
        self.ignored: list[str] = []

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
        optional = {self._model.group_header}
        optional.update(name for c in self._model.inputs if not c.required for name in (c.name, c.header))
        table = {}
        for name in fields:
            try:
                table[name] = [row.get(name) for row in rows] if name in optional else [row[name] for row in rows]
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

    def _fields(self, given: Mapping[str, Any], prefix: str) -> list[str]:
        """Those of the given names that the model reads."""
        model, names = self._model, list(given)
        if len(names) > MAX_FIELDS:
            raise RefusalError(f"A request names at most {MAX_FIELDS:,} fields.", status=413)
        if model.spectrum:
            bands = parse_axis(names)
            if bands is None:
                first = f"{model.spectrum.axis[0]:.10g}"
                raise RefusalError(
                    f'Name each band by its wavelength in nm, as in {{"{first}": 0.41}}.', prefix + first
                )
            fields = [names[position] for position in bands[0].tolist()]
        else:
            fields = []
            for column in model.inputs:
                found = [name for name in dict.fromkeys((column.name, column.header)) if name in given]
                if len(found) > 1:
                    raise RefusalError(f"{found[0]} and {found[1]} are one input. Send one.", prefix + column.name)
                if column.required and not found:
                    raise RefusalError(f"The input {column.label} is missing.", prefix + column.name)
                fields += found
            if not fields:
                raise RefusalError("No field is an input of the model.", prefix + model.inputs[0].name)
        if model.feedstocks is None and model.group_header and model.group_header in given:
            fields.append(model.group_header)
        read = set(fields)
        self.ignored = [name[:100] for name in names if name not in read][:_MOST_LISTED]
        return fields

    def _take(self, table: Mapping[str, Sequence[Any]], rows: int, place: str) -> Job:
        model = self._model
        labels = {name for c in model.inputs if c.categories is not None for name in (c.name, c.header)}
        labels.add(model.group_header if model.feedstocks is None else "")
        if not set(map(type, chain.from_iterable(table.values()))) <= {float}:
            for name, cells in table.items():
                _check_cells(name, cells, name in labels, place)
        notes = Notes(rows)
        return Job(model.take(table, notes), notes, model.known_by_label(table))


def _check_cells(name: str, cells: Sequence[Any], label: bool, place: str) -> None:
    allowed, found = _LABEL if label else _NUMBER, set(map(type, cells))
    if found <= allowed and int not in found:
        return
    for i, cell in enumerate(cells):
        if type(cell) not in allowed or (type(cell) is int and cell.bit_length() > 1000):
            field = place.format(name=name, i=i)
            raise RefusalError(f"{field} must be {'text' if label else 'a number'}, not {reprlib.repr(cell)}.", field)
