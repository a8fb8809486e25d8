"""The server's half of the what-if page: from the texts in its fields to a prediction and a response curve."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from stoker.model import Model
from stoker.runtime import Column, StokerError
from stoker.runtime.cells import as_numbers, cell_text, parse_text_columns, read_cell
from stoker.runtime.locating import Place, locate
from stoker.runtime.texts import label_key
from stoker.schema.units import convert
from stoker.serving.bodies import RequestError, RequestReader, as_rows, check_names, group_field, input_fields
from stoker.serving.declaration import example

_CURVE_POINTS = 31


class Question(BaseModel):
    """What is on the page."""

    version: str = ""
    typed: dict[str, str] = {}
    """Each field's text, under a header with the unit that it was typed in. So it outlives a change of version."""
    against: str = ""
    """The input of the response curve."""

    @classmethod
    def of(cls, content: dict[str, Any]) -> Self:
        try:
            question = cls.model_validate(content)
        except ValidationError as error:
            raise RequestError("This call is the what-if page's own. Programs use /predict or /batch.") from error
        check_names(question.typed)
        return question


@dataclass(frozen=True)
class Field:
    """One input, as the page is to show it."""

    header: str
    text: str
    value: float | str | None = None
    error: str = ""
    remark: str = ""


def what_if(model: Model, question: Question) -> dict[str, Any]:
    """The `fields` as read, the `spare` texts that no input takes and, if no field has an error, the predictions."""
    if not model.inputs:
        return {"fields": [], "spare": {}}
    spare = dict(question.typed)
    own = {c.label: spare.pop(c.label) for c in model.inputs if c.label in spare}
    others = [column for column in model.inputs if column.label not in own]
    places = dict(zip(others, locate(others, list(spare)), strict=True))
    fields = []
    for column, typical in zip(model.inputs, example(model).values(), strict=True):
        if column.label in own:
            fields.append(_read(column, column.label, own[column.label]))
        elif place := places[column]:
            fields.append(_converted(column, place, spare.pop(place.header)))
        else:
            remark = "This input is new, and has a typical value." if question.typed else ""
            fields.append(Field(column.label, "" if typical is None else cell_text(typical), typical, remark=remark))
    answer: dict[str, Any] = {"fields": fields, "spare": spare}
    if any(field.error for field in fields):
        return answer

    varied = min(model.inputs, key=lambda column: (column.name != question.against, column.role == "feedstock"))
    grid = _grid(varied, fields[model.inputs.index(varied)].value)
    table = {
        name: [field.value, *(grid if column is varied else [field.value] * len(grid))]
        for name, column, field in zip(input_fields(model), model.inputs, fields, strict=True)
    }
    if group := group_field(model):
        table.setdefault(group, [spare.get(group)] * (1 + len(grid)))
    prediction, *curve = as_rows(model.predict_matrix(*RequestReader(model).batch({"columns": table})))
    return answer | {"prediction": prediction, "against": varied.name, "grid": grid, "curve": curve}


def _read(column: Column, header: str, text: str) -> Field:
    """Each field is read alone, so that its meaning does not depend on the others. Only an empty one is a gap."""
    field = Field(header, text)
    if not text.strip():
        return field
    if column.categories is not None:
        label = next((label for label in column.categories if label_key(label) == label_key(text)), None)
        return replace(field, error="This label was not in training.") if label is None else Field(header, label, label)
    try:
        value = float(as_numbers(parse_text_columns({header: [text]}, [header]).get(header, [None]))[0][0])
    except StokerError:
        cell = read_cell(text)
        readings = "read in two ways" if math.isnan(cell.point) else f"{cell.comma:g} or {cell.point:g}"
        return replace(field, error=f"This could be {readings}. Type it as a plain number.")
    if math.isnan(value):
        return replace(field, error="This is not a number" + f" in {column.unit}" * bool(column.unit) + ".")
    return replace(field, value=value)


def _converted(column: Column, place: Place, text: str) -> Field:
    """A text that was typed for another version. If it cannot be converted, it keeps its header and gets an error."""
    field = _read(column, place.header, text)
    if not isinstance(field.value, float):
        return field if field.error else replace(field, header=column.label)
    way = convert(place.unit, column.unit) if place.basis == column.basis else None
    if way is None:
        return Field(place.header, text, error=f"This was typed as {place.header}. Type it as {column.label}.")
    value = float(f"{field.value * way[0] + way[1]:.12g}")
    return Field(column.label, cell_text(value), value, remark=f"Converted from {text} {place.unit}." * (way != (1, 0)))


def _grid(column: Column, value: Any) -> list[Any]:
    """Every label, or the training range, widened to take in `value`."""
    if column.categories is not None:
        return list(column.categories)
    ends = [*column.span, *([] if value is None else [value])]
    return list(np.linspace(min(ends), max(ends), _CURVE_POINTS).tolist())
