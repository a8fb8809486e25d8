"""What one cell's text can be: a number in any usual spelling, a word for a gap, a unit, or just text."""

import math
import re
import unicodedata
from typing import NamedTuple

from stoker.runtime.cells import NUMBER_GAPS

EMPTY, GAP, NUMBER, FIGURES, TEXT = range(5)
"""FIGURES are data that are not one number: `20-60`, `<0.1`, a date."""

_MEASURE = (
    r"[%‰℃℉]|[°º˚] ?[CFK]?|deg\.? ?[CFK]?|[Cc]elsius|[Kk]elvin|K|(?i:wt|vol|mol|mass)\.?|[kMG]?(?:J|Wh?|Pa)|k?cal"
    r"|(?i:btu|mj|kg)|[kmµμ]?g|lb|t|[NS]?m[3³]|[cmµμ]?m|m?[Ll]|[km]mol|s|secs?|mins?|minutes|h|hrs?|hours|m?bar[ag]?"
    r"|atm|psi[ag]?|pp[mb][vw]?|rpm|percent"
)
_QUALIFIER = r"d\.?b\.?|w\.?b\.?|a\.?r\.?|ad|daf|dry|wet|basis|w/w|v/v|fraction|ratio|N2|free|fuel|biom(?:ass)?|[CF]"
_JOINT = r"[ /·*.,^_()⁻¹²³-]{0,3}[123]? ?"
_UNIT = re.compile(rf"(?:{_MEASURE})(?:{_JOINT}(?:{_MEASURE}|{_QUALIFIER})){{0,4}}{_JOINT}")
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{_QUALIFIER}|nm|cm-1|a\.?u\.?|AU|[-–—]|(?i:units?:?)")

_FIGURES = re.compile(r"(?:[<>≤≥~≈=(+-]|ca?\.|approx\.?)* ?[.,]?\d(?:[\d .,:/±%*()+–~TZ-]|to|[AP]M)*[a-e]?")
_NUMBER_AND_REST = re.compile(r"([-+]?(?:[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*))((?:[eE][-+]?\d+)?) ?(.*)", re.DOTALL)
_POINT_ONLY = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")
_SPELLINGS = {
    mark: re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{3}})+)(?:[{mark}]\d*)?")
    for mark, groups in (".,", ",.")
}
_PLAIN = {
    ".": str.maketrans("", "", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_INVISIBLE = dict.fromkeys([0x200B, 0x2060, 0xFEFF, 0xAD]) | dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], " ")
_LONGEST_NUMBER = 60


class Cell(NamedTuple):
    kind: int
    point: float = math.nan
    """Its value if the decimal mark is a point: 1234 for `1,234`, and NaN for `1,5`."""
    comma: float = math.nan
    """Its value if the decimal mark is a comma."""
    unit: str = ""


def tidy(text: str) -> str:
    """Without the differences that nobody can see."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)).strip()


def tidy_name(text: str) -> str:
    return " ".join((text if text.isascii() else tidy(text).translate(_HALF_WIDTH)).split())


def is_unit(text: str) -> bool:
    """Whether a header's cell gives a unit or a basis rather than a name."""
    return len(text) < 30 and bool(_UNIT.fullmatch(text) or _UNIT_CELL.fullmatch(text))


def read_cell(text: str | None) -> Cell:
    if not text or not (text := text.strip() if text.isascii() else tidy_name(text)):
        return Cell(EMPTY)
    if len(text) > _LONGEST_NUMBER:
        return Cell(TEXT)
    if _POINT_ONLY.fullmatch(text):
        return Cell(NUMBER, float(text))
    if found := _NUMBER_AND_REST.fullmatch(text.replace("–", "-", 1) if text[0] == "–" else text):
        digits, exponent, unit = found.groups()
        if not unit or _UNIT.fullmatch(unit):
            point, comma = _value(digits, exponent, "."), _value(digits, exponent, ",")
            if exponent and not math.isnan(point + comma):
                point, comma = (math.nan, comma) if "," in digits else (point, math.nan if "." in digits else comma)
            if math.isfinite(point) or math.isfinite(comma):
                return Cell(NUMBER, point, comma, unit)
    if NUMBER_GAPS.fullmatch(text) and text != "nm":
        return Cell(GAP)
    return Cell(FIGURES if _FIGURES.fullmatch(text) else TEXT)


def _value(digits: str, exponent: str, mark: str) -> float:
    return float(digits.translate(_PLAIN[mark]) + exponent) if _SPELLINGS[mark].fullmatch(digits) else math.nan
