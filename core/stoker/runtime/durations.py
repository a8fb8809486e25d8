"""Durations typed as times, such as `1:30:00` or `1h30`, as numbers in the unit of their header.

With no unit they become minutes. `1:30` is refused unless the header says `(h)`, `(h:mm)` or `(mm:ss)`.
"""

import math
import re
from collections.abc import Collection, Iterable

from .errors import StokerError

_DAYS, _HOURS, _MINUTES, _SECONDS = "d|days?", "h|hrs?|hours?|std", "mins?|minutes?|mn", "s|secs?|seconds?"
_UNITS = {86400: _DAYS, 3600: _HOURS, 60: _MINUTES, 1: _SECONDS}
_UNIT = "|".join(_UNITS.values())
_STATED_UNIT = re.compile(rf"(?i)[(\[] ?({_UNIT})\.? ?[)\]]|^[^/(\[]*(?<!per)[_ ,]({_UNIT})$|time ?/ ?({_UNIT})$")
_FORMAT = r"\[?(?:(h+)\]?:(?:min|m+)(?::s+)?|(?:min|m+)\]?:(?:sec|s+))"
_STATED_FORMAT = re.compile(rf"(?i)[ _,]?[(\[]?(?<![a-z]){_FORMAT}\b[)\]]?")
_DURATION_WORDS = re.compile(
    r"(?i)durat|dauer|durée|residence|retention|dwell|elapsed|verweil|(?:hold|react|soak|run)\w*.?time"
)
_CLOCK_WORDS = re.compile(r"(?i)clock|stamp|of.day|date|start|(?<![a-z])end|uhr")
_AMOUNT = r"(\d{1,9}(?:[.,]\d\d?|[.,]\d{4,9})?)"  # Not `1,500`, which has two readings.
_WITH_UNITS = re.compile(
    rf"(?i)(?:{_AMOUNT} ?(?:{_DAYS}),? ?)?(?:{_AMOUNT} ?({_HOURS})\.? ?)?"
    rf"(?:{_AMOUNT} ?(?:{_MINUTES}|(?(3)(?:m|$)|m(?= ?\d)))\.? ?)?(?:(\d{{1,9}}(?:[.,]\d+)?) ?(?:{_SECONDS}))?"
)
_WITH_COLONS = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?(?: ?(h|min))?")
_ONE_UNIT = re.compile(rf"(?i)[-+\d.,' ]+({_UNIT}|)\.?")
_TWO_UNITS = re.compile(rf"(?i)\d{{1,9}} ?(?:{_UNIT}),? ?\d")


def may_be_durations(header: str, some_texts: Iterable[str]) -> bool:
    """Whether `header` is a duration's, or states no unit over cells such as `1h30`, or `45 min` beside `2 h`."""
    if _STATED_UNIT.search(header) or _STATED_FORMAT.search(header):
        return True
    if re.search(r"[(\[]", header):
        return False
    texts = [text.strip() for text in some_texts]
    units = {_seconds_in(found[1]) for text in texts if (found := _ONE_UNIT.fullmatch(text))}
    return bool(_DURATION_WORDS.search(header)) or len(units - {0}) > 1 or any(map(_TWO_UNITS.match, texts))


def read_durations(texts: Collection[str], header: str) -> tuple[dict[str, float], str]:
    """Read durations in the unit that their header states, or else in minutes.

    `1:30:00` may be a time of day and `1:10` a ratio, so these count only under the header of a duration.

    Args:
        texts: The distinct texts of a column.
        header: The column's header.

    Returns:
        The value of each text that is a duration, and the header, which gains `(min)` if it had no unit.
        No values if the column needs no conversion.

    Raises:
        StokerError: A cell such as `1:30` could be hours and minutes, or minutes and seconds.
    """
    stated, shown = _STATED_UNIT.search(header), _STATED_FORMAT.search(header)
    unit = _seconds_in(next(filter(None, stated.groups()))) if stated else 0
    named = bool(unit or ((shown or _DURATION_WORDS.search(header)) and not _CLOCK_WORDS.search(header)))
    # Under hours, nobody means minutes and seconds.
    first = (3600 if shown[1] else 60) if shown else 3600 if unit >= 3600 else 0
    plain = {text: _seconds_in(found[1]) for text in texts if (found := _ONE_UNIT.fullmatch(text))}
    units = set(plain.values())
    if not unit and 0 in units:
        return {}, header  # A bare number among them has no known unit.
    seconds = {text: value for text in texts if not math.isnan(value := _seconds(text, header, first, named))}
    if seconds.keys() <= plain.keys() and (units <= {0, unit} if unit else len(units) < 2):
        return {}, header
    name = header if unit else header_in_minutes(header)
    return {text: value / (unit or 60) for text, value in seconds.items()}, name


def header_in_minutes(header: str) -> str:
    """`header` with `(min)` in place of a format such as `(h:mm)`."""
    return f"{_STATED_FORMAT.sub('', header).strip()} (min)".strip()


def _seconds_in(unit: str) -> int:
    return next((seconds for seconds, names in _UNITS.items() if re.fullmatch(names, unit, re.IGNORECASE)), 0)


def _seconds(text: str, header: str, first: int, named: bool) -> float:
    """NaN if `text` is no duration. `first` is the seconds in the first part of `1:30`, or 0 if that is not known."""
    if (parts := _WITH_COLONS.fullmatch(text)) and (named or parts[1]):
        days, lead, middle, last, fraction, unit = parts.groups()
        first = 3600 if last or days else _seconds_in(unit or "") or first or 60 * bool(fraction)
        if not first:
            name = re.sub(r" ?[(\[].*", "", _STATED_UNIT.sub("", header) or header).strip()
            raise StokerError(
                f"column {header!r}: {text!r} could be hours and minutes, or minutes and seconds. "
                f"Head the column '{name} (h:mm)' or '{name} (mm:ss)', or write plain numbers."
            )
        rest = (int(last or 0) + float((fraction or "0").replace(",", "."))) * (1 if last else first / 60)
        return int(days or 0) * 86400 + int(lead) * first + int(middle) * first / 60 + rest
    if 0 < len(text) < 40 and (parts := _WITH_UNITS.fullmatch(text)):
        amounts = zip(parts.group(1, 2, 4, 5), _UNITS, strict=True)
        return sum(float(amount.replace(",", ".")) * seconds for amount, seconds in amounts if amount)
    return math.nan
