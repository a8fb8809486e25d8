"""A model as an Excel workbook: type a row of inputs, and live formulas give its predictions.

Rows go into the yellow cells of the sheet Predict; fill its last row down for more. There are no macros. A row that
lacks an optional input gets no interval. The note covers each input's range, but not unusual combinations or a
spectrum's T² and Q.
"""

import io
import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import xlsxwriter

from stoker.exporters.algebra import Algebra
from stoker.exporters.calculation import Terms, Variable, evaluate, in_order
from stoker.exporters.formulas import COEFFICIENTS_SHIFT, ROW, Formulas
from stoker.exporters.tracing import Trace, every, weighed, within
from stoker.model import Model
from stoker.runtime import Array, StokerError
from stoker.runtime.blends import Head
from stoker.runtime.operations import Symbol, named
from stoker.runtime.zones import GAP

_MOST_COLUMNS, _LONGEST_FORMULA = 16_380, 8_100
_MOST_ROWS, _MOST_CELLS = 100, 20_000
_CONTROL = re.compile(r"[\x01-\x08\x0b-\x1f]")
_ABOUT = (
    "Type or paste inputs into the yellow cells of Predict, in the units of the headings. Row 2 holds an example.",
    "For more rows, fill the last row down. The working is in the grey columns, and the numbers on Coefficients.",
    "_low and _high bound a 90% interval. They are left empty for a row that lacks an optional input.",
    "The note covers each input's training range. Only `stoker predict` checks combinations and spectra's shapes.",
)


class Workbook:
    """A model's workbook for these targets."""

    def __init__(self, model: Model, targets: Sequence[str]) -> None:
        self._model, self._trace = model, Trace(model, targets)
        trace, algebra = self._trace, Algebra(self._trace)
        complete = named(every([trace.usable, *trace.present]), "interval applies")
        results = [r for head in model.heads if head.column.name in targets for r in self._results(head, complete)]
        results.append(("note", self._note(), None))
        headings, values, conditions = zip(*results, strict=True)
        found = iter(algebra.translate([trace.usable, *trace.values.values(), *values, *conditions, *trace.inputs]))
        self._usable, self._values = next(found), {name: next(found) for name in trace.values}
        shown = [Variable(heading, next(found)) for heading in headings]
        self._shown_if: dict[Variable, Variable | None] = {variable: next(found) for variable in shown}
        self._headings = {variable: column.label for variable, column in zip(found, model.inputs, strict=True)}
        self._headings |= {variable: f"{name} unchecked" for name, variable in self._values.items()}

        self._variables = in_order([*shown, *filter(None, self._shown_if.values())], [*algebra.variables, *shown])
        self._inputs = [variable for variable in algebra.variables if variable.expression is None]
        ranged = {each for variable in self._variables for each in _in_ranges(variable.expression)}
        working = (v for v in self._variables if v.expression is not None and v not in self._shown_if)
        self._working = [variable for variable in working if not variable.inline or variable in ranged]
        # Results come first when hundreds of bands would push them out of sight.
        front = [*self._shown_if, *self._inputs] if model.spectrum else [*self._inputs, *self._shown_if]
        self._used = Variable("cells filled in")
        self._columns = {variable: j for j, variable in enumerate([*front, self._used, *self._working])}

    def values(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        values = evaluate(self._variables, inputs)
        return {name: np.where(values[self._usable], values[each], np.nan) for name, each in self._values.items()}

    def to_bytes(self, example: Mapping[str, Array]) -> bytes:
        """`example` has one row, which the sheet starts with."""
        formulas = Formulas(self._columns)
        cells = self._formulas(formulas)
        if len(self._columns) > _MOST_COLUMNS or max(map(len, cells.values())) > _LONGEST_FORMULA:
            raise StokerError("The model is too large for Excel's columns or formulas. Export it to ONNX.")
        buffer = io.BytesIO()
        options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
        with xlsxwriter.Workbook(buffer, options) as book:
            self._write_predict(book, cells, example)
            bold = book.add_format({"bold": True})
            self._write_coefficients(book.add_worksheet("Coefficients"), formulas, bold)
            if formulas.zones or formulas.groups:
                self._write_known(book.add_worksheet("Known"), formulas, bold)
            self._write_about(book.add_worksheet("About"), bold)
        return buffer.getvalue()

    def _results(self, head: Head, complete: Any) -> list[tuple[str, Any, Any]]:
        """A target's columns: the heading, the value, and when it is shown."""
        trace, name = self._trace, head.column.name
        results = [(head.column.label, trace.values[name], trace.usable)]
        known, unseen = float(head.known.width), float(head.unseen.width)
        if math.isfinite(known + unseen):
            width: Any = unseen if known == unseen or trace.known is None else weighed(trace.explored, known, unseen)
            low, high = head.interval(trace.values[name], width)
            results += [(f"{name}_low", low, complete), (f"{name}_high", high, complete)]
        return results

    def _note(self) -> Any:
        trace, model = self._trace, self._model
        remarks = [np.where(trace.usable, "", "no prediction: an input is missing, text or impossible; ")]
        for j, (column, present) in enumerate(zip(model.inputs, trace.present, strict=True)):
            if column.categories is None:
                inside = within(trace.filled[j], *column.span)
            else:
                inside = reduce(np.logical_or, (trace.has(j, label) for label in column.categories))
            outside = Symbol("where", inside, "", f"{column.name} is outside the training range; ")
            remarks.append(np.where(present, outside, f"no {column.name}; "))
        if trace.known is not None:
            remarks.append(np.where(trace.known >= 0.5, "", "unseen feedstock"))
        return reduce(lambda *texts: Symbol("join", *texts), remarks)  # type: ignore[arg-type]

    def _formulas(self, formulas: Formulas) -> dict[Variable, str]:
        used = formulas.write(self._used)
        cells = {self._used: f"=COUNTA({formulas.write(self._inputs[0])}:{formulas.write(self._inputs[-1])})"}
        for variable in (*self._shown_if, *self._working):
            formula = formulas.write(variable.expression, variable.name)
            if shown_if := self._shown_if.get(variable):
                formula = f'IF({formulas.write(shown_if)},{formula},"")'
            # XML cannot hold a control character, and a formula has one only inside a label's quotation marks.
            formula = _CONTROL.sub(lambda found: f'"&CHAR({ord(found[0])})&"', formula)
            cells[variable] = f'=IF({used}=0,"",{formula})'
        return cells

    def _write_predict(self, book: Any, cells: Mapping[Variable, str], example: Mapping[str, Array]) -> None:
        sheet = book.add_worksheet("Predict")
        values = {variable: value[0].item() for variable, value in evaluate(self._variables, example).items()}
        values[self._used] = len(self._inputs)
        rows = int(np.clip(_MOST_CELLS // len(cells), 10, _MOST_ROWS))
        looks: dict[str, Any] = {
            "input": {"bg_color": "#FFF8DC"},
            "result": {"bold": True},
            "working": {"font_color": "#777777"},
        }
        heading = {"bold": True, "text_wrap": True, "valign": "top", "bottom": 1}
        styles = {kind: (book.add_format(look | heading), book.add_format(look)) for kind, look in looks.items()}
        for variable, j in self._columns.items():
            kind = "result" if variable in self._shown_if else "working" if variable in cells else "input"
            sheet.write_string(0, j, self._headings.get(variable, variable.name), styles[kind][0])
            sheet.set_column(j, j, 44 if kind == "result" and variable.name == "note" else 15)
            shown = values[self._shown_if[variable]] if self._shown_if.get(variable) else True  # type: ignore[index]
            first = example[variable.name][0].item() if kind == "input" else values[variable] if shown else ""
            first = "" if isinstance(first, float) and not math.isfinite(first) else first
            first = _CONTROL.sub(" ", first) if isinstance(first, str) and kind != "input" else first
            for row in range(1, rows + 1):
                value = first if row == 1 else ""
                if kind == "input":
                    sheet.write(row, j, value, styles[kind][1])
                else:
                    sheet.write_formula(row, j, cells[variable].replace(ROW, str(row + 1)), styles[kind][1], value)
        sheet.set_row(0, 48)
        sheet.freeze_panes(1, 0)

    def _write_coefficients(self, sheet: Any, formulas: Formulas, bold: Any) -> None:
        sheet.write_row(0, 0, ["equation", "intercept"], bold)
        used: set[Variable] = set()
        for row, (name, terms) in enumerate(formulas.coefficients, 1):
            sheet.write_row(row, 0, [name, terms.intercept])
            totals = dict.fromkeys(terms.variables, 0.0)
            for variable, coefficient in zip(terms.variables, terms.coefficients, strict=True):
                totals[variable] += coefficient
                sheet.write_number(row, self._columns[variable] + COEFFICIENTS_SHIFT, totals[variable])
            used.update(terms.variables)
        sheet.set_column(0, 1, 24)
        for variable, j in self._columns.items():
            column = j + COEFFICIENTS_SHIFT
            sheet.write_string(0, column, variable.name.removesuffix(" filled"), bold)
            sheet.set_column(column, column, 18, None, {"hidden": variable not in used})
        sheet.freeze_panes(1, 1)

    def _write_known(self, sheet: Any, formulas: Formulas, bold: Any) -> None:
        if (zones := formulas.zones) is None:
            sheet.write_string(0, 0, self._model.group_header, bold)
            for row, group in enumerate(formulas.groups, 1):
                sheet.write_string(row, 0, group)
            return
        sheet.write_string(0, 0, f"{GAP:g} is a gap", bold)
        sheet.write_column(1, 0, ["fades over a further", *(f"feedstock {k + 1}" for k in range(len(zones.centres)))])
        for j, column in enumerate(zones.columns):
            sheet.write_row(0, 2 * j + 1, [self._model.inputs[column].label, "known within ±"], bold)
            sheet.write_column(2, 2 * j + 1, zones.centres[:, j])
            sheet.write_column(1, 2 * j + 2, [zones.fade[j], *zones.halves[:, j]])
        sheet.set_column(0, 2 * len(zones.columns), 22)

    def _write_about(self, sheet: Any, bold: Any) -> None:
        model = self._model
        sheet.write_string(0, 0, f"Stoker model {model.reference or model.process}", bold)
        sheet.write_column(1, 0, _ABOUT)
        names = ("target", "scheme", "n", "rmse", "r2", "coverage", "unit", "basis")
        sheet.write_row(len(_ABOUT) + 2, 0, names, bold)
        for row, score in enumerate(model.record.get("scores", ()), len(_ABOUT) + 3):
            cells = (score.get(name) for name in names)
            sheet.write_row(row, 0, [None if isinstance(c, float) and not math.isfinite(c) else c for c in cells])
        sheet.set_column(0, len(names), 16)


def _in_ranges(expression: Any) -> list[Variable]:
    """The variables that a formula reads as a range of cells, so that each needs a cell of its own."""
    if isinstance(expression, Terms):
        return list(expression.variables) if len(expression.coefficients) != 1 else []
    return [each for operand in expression for each in _in_ranges(operand)] if isinstance(expression, tuple) else []
