"""Reading cells as numbers. One parser serves files, saved models and the server.

Each cell is read with a decimal point and with a decimal comma, and one of the two is then chosen for its whole column.

A column holds numbers when at least half of its filled cells do. `12,5`, `1 234,5`, `45%`, `800 °C` and `17.9 ± 0.3`
are numbers, while `007` and 16 or more digits are text. `NA`, `n.d.`, `-` and the like are gaps, and so are `20-60`,
`<0.1`, `inf` and `#DIV/0!`, which are reported. `1,234` has two readings. The column's decimal mark settles it, or else
the file's mark and the size of the other values. If nothing does, the cell is refused.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .durations import may_be_durations, read_durations
from .errors import StokerError
from .parts import Array
from .texts import tidy, tidy_name
from .units import common_unit

EMPTY, GAP, NUMBER, FIGURES, TEXT = range(5)
"""The kinds of cell. A GAP is a word such as `n/a`. FIGURES are data but not one number: `20-60`, `<0.1`, a date."""

_NUMBER_GAPS = re.compile(
    r"n[./]? ?[admr]\.?|-?nan|null|none|missing|unknown|no data|k\.a\.|#n/a|#nv|<na>|[-–—−_./?]{1,3}"
    r"|not (?:available|applicable|determined|measured|reported|given|analy[sz]ed)",
    re.IGNORECASE,
)
_MEASURE = (
    r"[%‰℃℉]|[°º˚] ?[CFK]?|deg\.? ?[CFK]?|[Cc]elsius|[Kk]elvin|K|(?i:wt|vol|mol|mass)\.?|[kMG]?(?:J|Wh?|Pa)|k?cal"
    r"|(?i:btu|mj|kg)|[kmµμ]?g|lb|t|[NS]?m[3³]|[cmµμ]?m|m?[Ll]|[km]mol|s|secs?|mins?|minutes|h|hrs?|hours|m?bar[ag]?"
    r"|atm|psi[ag]?|pp[mb][vw]?|rpm|percent"
)
_QUALIFIER = (
    r"d\.?b\.?|w\.?b\.?|a\.?r\.?|ad|daf|dry|wet|basis|w/w|v/v|fraction|ratio|free|fuel|biom(?:ass)?|[CF]|[A-Z]2"
)
_JOINT = r"[ /·*.,^_()⁻¹²³-]{0,3}[123]? ?"
_UNIT = re.compile(rf"(?:{_MEASURE})(?:{_JOINT}(?:{_MEASURE}|{_QUALIFIER})){{0,4}}{_JOINT}")
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{_QUALIFIER}|nm|cm-1|a\.?u\.?|AU|[-–—]|(?i:units?:?)")

_FIGURES = re.compile(r"(?:[<>≤≥~≈=(+-]|ca?\.|approx\.?)* ?[.,]?\d(?:[\d .,:/±%*()+–~TZ-]|to|[AP]M)*[a-e]?")
_NUMBER_AND_REST = re.compile(r"([-+]?(?:[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*))((?:[eE][-+]?\d+)?) ?(.*)", re.DOTALL)
_UNCERTAIN = re.compile(
    r"\(?(?P<value>[-+–]?[.,]?\d[^±()]*?) ?(?:\(? ?(?:±|\+ ?/? ?[-–]) ?|\((?=[\d.,]+\)))[.,]?\d[\d.,]*"
    r"(?P<exponent>[eE][-+]?\d+)?\)? ?(?P<rest>[^\d(].*|)"
)
_SIGNIFICANCE = re.compile(r"\(?(?:[a-fA-Fᵃᵇᶜᵈᵉᶠ],?){0,3}\)?\**")
_POINT_ONLY = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")
_SPELLINGS = {
    mark: re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{3}})+)(?:[{mark}]\d*)?")
    for mark, groups in (".,", ",.")
}
_PLAIN = {
    ".": str.maketrans("", "", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}
_LONGEST_NUMBER = 60
_SAMPLED = 30


class Cell(NamedTuple):
    """A cell's kind, its value under a decimal point and under a decimal comma (NaN if it has none), and its unit."""

    kind: int
    point: float = math.nan
    comma: float = math.nan
    unit: str = ""


@dataclass(frozen=True)
class ParsedColumn:
    """The texts of a column's `cells`, with each field of their `Cell` as an array."""

    cells: Any
    kinds: Array
    point: Array
    comma: Array
    units: Array | None = None
    mark: str = ""
    """The decimal mark that most cells prove, as `1,5` does and `1,500` does not."""
    native: Array | None = None
    """The cells that were stored as numbers or dates, and so have one reading."""
    assumed: str = ""
    """A mark that the file reader took for the decimal one without proof."""

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of cells of each kind that holds data."""
        return {kind: int(np.count_nonzero(self.kinds == kind)) for kind in (NUMBER, FIGURES, TEXT)}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the filled cells are numbers. Limits such as `<0.1` are not counted."""
        numbers, others = self.counts[NUMBER], self.counts[FIGURES] + self.counts[TEXT]
        if 0 < numbers < others:
            others -= sum(text.lstrip()[:1] in "<>≤≥" for text in np.asarray(self.cells, object)[self.kinds > NUMBER])
        return numbers >= others


class Numbers(NamedTuple):
    """A column's `values`, with masks of the cells that are no number or have thousands separators."""

    values: Array
    unreadable: Array
    thousands: Array
    unit: str = ""
    """The unit that every cell has and the header lacks."""


def as_numbers(cells: Any) -> tuple[Array, dict[int, str]]:
    """Read one column of numbers, texts or both.

    Args:
        cells: A sequence or a Series. A cell with a unit is no number here: see `parse_text_columns`.

    Returns:
        Floats with NaN for gaps, and by position the texts that are no number.

    Raises:
        StokerError: A text such as `1,234` has two readings, and the other cells do not decide.
    """
    if (values := stored_numbers(cells)) is not None:
        return values, {}
    column = _parse_objects(cells)
    numbers = resolve_numbers(column, "", "", may_add_unit=False)
    return numbers.values, {int(i): tidy(column.cells[i]) for i in np.flatnonzero(numbers.unreadable)}


def parse_text_columns(table: Mapping[Any, Any], headers: Iterable[Any]) -> Mapping[Any, Any]:
    """Convert numbers that are given as text, using the headers' units and the whole table's decimal mark.

    Args:
        table: A DataFrame, or cells by header. It is not changed.
        headers: The columns that should hold numbers.

    Returns:
        `table` itself if these columns hold no text. Otherwise a copy in which they hold floats, and the texts that
        are no number. A unit that every cell has is added to the header, as in `moisture (%)`.

    Raises:
        StokerError: A text such as `1,234` has two readings, and the other cells do not decide.
    """
    wanted = {header for header in headers if stored_numbers(table[header]) is None}
    if not wanted:
        return table
    columns = {header: _parse_objects(table[header]) for header in table if stored_numbers(table[header]) is None}
    mark, converted = usual_mark(columns.values()), {}
    for header in table:
        name, cells = header, table[header]
        if header in wanted:
            column, timed = with_durations(columns[header], str(header))
            numbers = resolve_numbers(column, timed, mark, may_add_unit=column.is_numeric)
            name = f"{header} ({numbers.unit})" if numbers.unit else header if timed == str(header) else timed
            cells = np.where(numbers.unreadable, column.cells, numbers.values)
        converted[name] = cells
    return converted


def is_unit(text: str) -> bool:
    """Whether the `text` of a header's cell is a unit or a basis rather than a name."""
    return len(text) < 30 and (_is_measure(text) or bool(_UNIT_CELL.fullmatch(text)))


def cell_text(cell: Any) -> str:
    """A `cell` of any type as text. A float keeps all its digits, and a whole one has no `.0`."""
    return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_cell(text: str | None) -> Cell:
    """The kind of a cell's `text`, and the values that it may have."""
    if not text or not (text := text.strip() if text.isascii() else tidy_name(text)):
        return Cell(EMPTY)
    if len(text) > _LONGEST_NUMBER:
        return Cell(TEXT)
    if _POINT_ONLY.fullmatch(text):
        return Cell(NUMBER, float(text))
    if found := _NUMBER_AND_REST.fullmatch(text.replace("–", "-", 1) if text[0] == "–" else text):
        digits, exponent, unit = found.groups()
        if not unit or _is_measure(unit):
            point, comma = _value(digits, exponent, "."), _value(digits, exponent, ",")
            if exponent and not math.isnan(point + comma):
                point, comma = (math.nan, comma) if "," in digits else (point, math.nan if "." in digits else comma)
            if math.isfinite(point) or math.isfinite(comma):
                return Cell(NUMBER, point, comma, unit)
    if (found := _UNCERTAIN.fullmatch(text)) and (cell := _without_uncertainty(found)).kind == NUMBER:
        return cell
    if _NUMBER_GAPS.fullmatch(text) and text != "nm":
        return Cell(GAP)
    return Cell(FIGURES if _FIGURES.fullmatch(text) else TEXT)


def _is_measure(text: str) -> bool:
    """Whether `text` is a unit. One or two letters are more often part of a label, as in `3A` or `12b`."""
    if _UNIT.fullmatch(text):
        return True
    return (text[:1].isalpha() or text[:2] == "1/") and (len(text) > 2 or text == "Hz") and bool(common_unit(text))


def _without_uncertainty(found: re.Match[str]) -> Cell:
    """The value of `17.9 ± 0.3`, which may end in a unit, or in the letters of a significance test."""
    cell, rest = (
        read_cell(found["value"]),
        found["rest"].removesuffix(")") if "(" not in found["rest"] else found["rest"],
    )
    if found["exponent"] and "e" not in found["value"].lower():
        return Cell(FIGURES)  # The exponent may be meant for both numbers.
    # In `800 ± 2%` the sign is the uncertainty's own, and says nothing of the value's unit.
    if rest == "%" or _SIGNIFICANCE.fullmatch(rest):
        return cell
    return cell._replace(unit=cell.unit or rest) if _is_measure(rest) else Cell(FIGURES)


def parse_column(cells: Any, distinct: Sequence[str | None], index: Array, native: Array | None) -> ParsedColumn:
    """Parse `cells` by reading each `distinct` text once. `index` gives each cell's position among these."""
    kinds, points, commas, units = zip(*map(read_cell, distinct or [None]), strict=True)
    point, comma = np.array([points, commas])[:, index]
    proofs = np.count_nonzero(np.isnan(comma) > np.isnan(point)), np.count_nonzero(np.isnan(point) > np.isnan(comma))
    mark = "" if not any(proofs) else "." if proofs[0] >= proofs[1] else ","
    if native is not None:
        comma = np.where(native, point, comma)
    unit_of_cell = np.array(units, object)[index] if any(units) else None
    return ParsedColumn(cells, np.array(kinds, np.uint8)[index], point, comma, unit_of_cell, mark, native)


def with_durations(column: ParsedColumn, header: str) -> tuple[ParsedColumn, str]:
    """`column` with its durations as numbers, and the header that they then need; see `read_durations`."""
    if column.units is None and not (column.counts[FIGURES] or column.counts[TEXT]):
        return column, header
    filled = np.flatnonzero(column.kinds > GAP)
    sampled = filled if column.units is not None else filled[column.kinds[filled] > NUMBER][:_SAMPLED]
    if not may_be_durations(header, (str(column.cells[i]) for i in sampled[:: len(sampled) // 2000 + 1].tolist())):
        return column, header
    texts = [tidy_name(text) for text in np.asarray(column.cells, object)[filled]]
    values, name = read_durations(dict.fromkeys(texts), header)
    if not values:
        return column, header
    read = np.full(len(column.kinds), np.nan)
    read[filled] = [values.get(text, np.nan) for text in texts]
    found = ~np.isnan(read)
    point, comma = np.where(found, read, [column.point, column.comma])
    units = None if column.units is None else np.where(found, "", column.units)
    return replace(column, kinds=np.where(found, NUMBER, column.kinds), point=point, comma=comma, units=units), name


def usual_mark(columns: Iterable[ParsedColumn], separator: str = "") -> str:
    """The decimal mark of a table's `columns`: "." or ","; "?" if it is in doubt; empty if a point is safe to assume.

    A file whose `separator` is a semicolon often has decimal commas, so its mark is in doubt until a cell proves it.
    """
    counts = Counter(column.mark for column in columns if column.mark and column.is_numeric)
    if not counts:
        return "?" if separator == ";" else ""
    return next((mark for mark in ".," if counts[mark] >= 0.75 * counts.total()), "" if separator == "," else "?")


def resolve_numbers(
    column: ParsedColumn, header: str, usual: str, may_add_unit: bool = True, rows: Array | None = None
) -> Numbers:
    """Choose one value for each cell of a column.

    Args:
        column: The parsed cells.
        header: The column's header. Cells may repeat a unit that it states.
        usual: The table's `usual_mark`.
        may_add_unit: Whether to accept a unit that every cell has, under a header that states none.
        rows: The row numbers for the error message; from 1 by default.

    Raises:
        StokerError: A text such as `1,234` has two readings, and the other cells do not decide.
    """
    values = np.where(np.isnan(column.point), column.comma, column.point)
    unreadable, unit = column.kinds > NUMBER, ""
    if column.units is not None:
        typed = set(column.units[~np.isnan(values)])
        accepted = {each for each in typed if not each or _states_unit(header, each)}
        if may_add_unit and len(typed) == 1 and not accepted and not re.search(r"[(\[%°º˚℃]", header):
            unit = typed.pop()
        unreadable |= ~np.isin(column.units, ["", unit, *accepted])
    values[unreadable] = np.nan
    ambiguous = (np.abs(column.point - column.comma) > 0) & ~unreadable
    if not ambiguous.any():
        return Numbers(values, unreadable, ambiguous, unit)
    small, large = np.copysign(np.sort(np.abs([column.point, column.comma]), axis=0), values)
    thousands = _has_thousands(column, ambiguous, values, small, column.mark or usual)
    if thousands is None:
        first = int(ambiguous.argmax())
        place = f"row {first + 1 if rows is None else rows[first]}" + f", column {header!r}" * bool(header)
        raise StokerError(
            f"{place}: {str(column.cells[first]).strip()!r} could be {small[first]:g} or {large[first]:g}, and no "
            "other cell tells which. Write numbers with a decimal point and no thousands separator, or use a workbook."
        )
    return Numbers(np.where(ambiguous, np.where(thousands, large, small), values), unreadable, thousands, unit)


def _has_thousands(column: ParsedColumn, ambiguous: Array, values: Array, small: Array, decimal: str) -> Array | None:
    """Which cells such as `1,234` have the larger of their two readings; None if that cannot be decided."""
    thousands = np.zeros(len(values), dtype=bool)
    has_comma = np.abs(column.point) > np.abs(column.comma)
    known = np.log10(np.abs(values[~ambiguous & (np.abs(values) > 0)]))
    for mark, cells in ((",", ambiguous & has_comma), (".", ambiguous & ~has_comma)):
        if not cells.any() or mark == (decimal or "."):
            continue
        size = np.log10(np.abs(small[cells]))
        # By how many powers of ten the larger reading lies nearer to the column's other values.
        lead = np.zeros(len(size))
        if len(known):
            away = [np.abs(each - each.clip(known.min(), known.max())) for each in (size, size + 3)]
            lead = away[0] - away[1]
        if decimal not in (".", ",") and (np.abs(lead) < 1).any():
            return None
        thousands[cells] = lead > -1
    return thousands


def _states_unit(header: str, unit: str) -> bool:
    header, unit = (re.sub("[º˚]", "°", text).replace("℃", "°C") for text in (header, unit))
    return bool(re.search(rf"(?:(?<=\W)|(?=%)){re.escape(unit)}(?:(?<=%)|(?![\w/]))", header))


def _value(digits: str, exponent: str, mark: str) -> float:
    return float(digits.translate(_PLAIN[mark]) + exponent) if _SPELLINGS[mark].fullmatch(digits) else math.nan


def stored_numbers(cells: Any) -> Array | None:
    """The `cells` as floats, if all are numbers or None."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(cells, list | tuple):  # As an array, a list with one long text gives each cell that length.
            cells = np.asarray(getattr(cells, "array", cells))  # NumPy is slow to ask a Series what it is.
        kind = cells.dtype.kind if isinstance(cells, np.ndarray) else "O"
        if kind in "fiub" or (kind == "O" and all(map(_is_stored_number, set(map(type, cells))))):
            return values if (values := np.asarray(cells, dtype=float)).ndim == 1 else None
    return None


def _is_stored_number(kind: type) -> bool:
    return issubclass(kind, float | int | None) or (issubclass(kind, np.generic) and np.dtype(kind).kind in "fiub")


def _parse_objects(cells: Any) -> ParsedColumn:
    texts = ["" if cell is None else cell_text(int(cell) if isinstance(cell, bool) else cell) for cell in cells]
    positions: dict[str, int] = {}
    index = np.array([positions.setdefault(text, len(positions)) for text in texts], dtype=int)
    native = np.array([isinstance(cell, Real) for cell in cells], dtype=bool)
    return parse_column(np.array(texts, object), list(positions), index, native)
