"""Dates and times in their usual spellings.

Examples are `2024-01-31`, `31/01/2024`, `31.01.24`, `Jan 31, 2024`, `20240131`, `2024-01`, `2:05 PM` and `14:05+01:00`.
`01/02/2024` is settled by any date in the column with a day above 12, and is refused otherwise. With points, the day
comes before the month. Times with a zone are ordered in UTC. Times with no date must be in order, and may pass
midnight.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np
import pandas as pd

from stoker.runtime import StokerError
from stoker.runtime.parts import Array

_MONTH_NAMES = "jan ene,feb fév,mar mär mrz,apr avr abr,may mai,jun,jul,aug aoû ago,sep,oct okt,nov,dec dez déc dic"
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split(","), start=1) for name in names.split()}
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-zé]{{0,7}}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DATE = (
    r"\d{4}(?:[-/.]|年 ?)\d\d?(?:[-/.]|月 ?)\d\d?日?|\d\d?(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?)(?:\d{4}|\d\d)"
    rf"|{_DAY}[-/ ]?{_MONTH},?[-/ ]?(?:\d{{4}}|\d\d)|{_MONTH}[- ]{_DAY},?[- ]\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
    rf"|{_MONTH}[- ]\d{{4}}|(?:19|20)\d\d-(?:0\d|1[012])|(?:19|20)\d{{6}}(?=[t _]\d)"
    r"|(?:0?[1-9]|1[012])[-/](?:19|20)\d\d|(?:19|20)\d\d/(?:0?[1-9]|1[012])"
)
_CLOCK = r"(?P<hour>\d\d?)[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap])?(?:\.?m\.?)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
_MOMENT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{_DATE})(?:(?:t|_|,? +){_CLOCK} ?{_ZONE})?"
)
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?\d+")
_SHORT_YEAR = re.compile(rf"(\d\d?)[-/. ]*(\d\d?(?=[-/.])|{_MONTH})[-/., ]*(\d\d)")
_TIME_OF_DAY = re.compile(rf"(?=\d\d?[:h]\d\d){_CLOCK} ?{_ZONE}")
_ELAPSED = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_YEAR, _MONTH_NUMBER, _DAY_NUMBER = r"(?:19|20)\d\d", r"0[1-9]|1[012]", r"[012]\d|3[01]"
_IN_DIGITS = [  # Each with the width to which lost leading zeros are restored, and its usual spelling.
    (rf"({_YEAR})({_MONTH_NUMBER})({_DAY_NUMBER})(\d{{4}}|\d{{6}})?", 8, r"\1-\2-\3 \4"),
    (rf"({_DAY_NUMBER})({_DAY_NUMBER})({_YEAR})[ _t]?(\d\d:?\d\d(?::?\d\d)?)?", 8, r"\1/\2/\3 \4"),
    (rf"({_YEAR})({_MONTH_NUMBER})", 6, r"\1-\2"),
    (rf"({_MONTH_NUMBER})({_YEAR})", 6, r"\2-\1"),
    (rf"(\d\d)(?!00)({_DAY_NUMBER})(\d\d)", 6, r"\1-\2-\3"),
    (rf"({_MONTH_NUMBER})[.,]({_YEAR})", 7, r"\2-\1"),
    (rf"({_YEAR})[.,](0?[1-9]|1[012])", 6, r"\1/\2"),
]
_WRITTEN_ZONE = r"(?i)(:\d\d(?:[.,]\d+)?) ?(?:z|utc|gmt)?[-+]\d\d:?(?:\d\d)?$"
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|"


def are_dates(texts: Array) -> bool:
    """Whether most of the filled `texts` are dates."""
    filled = texts[texts != ""]
    sample = filled[:: len(filled) // 200 + 1]
    return sum(_MOMENT.fullmatch(text.lower()) is not None for text in sample) > len(sample) / 2


def without_zones(texts: Array) -> Array:
    """`texts` with each time as the clock showed it, without its distance from UTC."""
    return pd.Series(texts, dtype="str").str.replace(_WRITTEN_ZONE, r"\1", regex=True).to_numpy(object)


def are_clock_times(texts: Array) -> bool:
    """Whether most of the filled `texts` are times of day with no date."""
    filled = texts[texts != ""]
    sample = filled[:: len(filled) // 200 + 1]
    return bool(np.isfinite(read_clock_times(sample)).sum() > len(sample) / 2)


def read_clock_times(texts: Array) -> Array:
    """The seconds since midnight of each of `texts`; NaN if it is no time. The hours may run past 24."""

    def seconds(text: str) -> float:
        with suppress(ValueError):
            if elapsed := _ELAPSED.fullmatch(text):
                return int(elapsed[1]) * 3600 + int(elapsed[2]) * 60 + float(elapsed[3] or 0)
            if moment := _TIME_OF_DAY.fullmatch(text.lower()):
                return _clock(moment).total_seconds()
        return np.nan

    codes, distinct = pd.factorize(texts)
    return np.array([seconds(text) for text in distinct], dtype=float)[codes]


def spelt_as_dates(texts: Array) -> Array | None:
    """Dates that look like numbers, such as `31012024` or `01.2024`, in a usual spelling. None if `texts` are not."""
    series = pd.Series(texts, dtype="str")
    filled, longest = series != "", series.str.len().max()
    series = series.str.replace(r"^(\d\d?[.,]20[123])$", r"\g<1>0", regex=True)  # 10.2020 stored as a number
    for pattern, width, spelling in _IN_DIGITS:
        padded = series.str.zfill(width)
        fits = padded.str.fullmatch(pattern)[filled] & (series.str.len() >= width - 1)[filled]
        # Eight digits are no date by chance, so a faulty one among them is named later. Six may be a counter.
        if longest >= width - (width == 7) and fits.mean() >= (0.8 if width == 8 else 1):
            spelt = padded.str.replace(re.compile(f"^{pattern}$"), spelling, regex=True).str.strip()
            return spelt.where(filled, "").to_numpy(object)
    return None


def read_times(texts: Array, rows: Array, source: str, header: str, typed: Array | None = None) -> Array:
    """`Table.times` for the `texts` of one column. The others are for its errors; `typed` are the file's own cells."""
    series = pd.Series(texts, dtype="str")
    if series.str.fullmatch(_ISO).all():
        times = pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
        if (times.isna() == (series == "")).all():
            return times.to_numpy("datetime64[us]")

    def refusal(text: str, problem: str) -> StokerError:
        position = (texts == text).argmax()
        where = f"{source}, row {rows[position]}, column {header!r}"
        text = text if typed is None else typed[position]
        return StokerError(
            f"{where}: {text!r} {problem}. Write dates as 2024-01-31, or store them as a workbook's dates."
        )

    codes, distinct = pd.factorize(texts)
    moments = {text: _MOMENT.fullmatch(text.lower()) for text in distinct if text}
    dates: dict[str, str] = {}  # A log has many rows a day. Each date stands here once, with its first text.
    for text, moment in moments.items():
        if moment:
            dates.setdefault(moment["date"], text)
    numbered = {text: parts for date, text in dates.items() if (parts := _EITHER_ORDER.fullmatch(date))}
    short_years = {text: parts for date, text in dates.items() if (parts := _SHORT_YEAR.fullmatch(date))}
    year_first = _is_year_first(list(short_years.values()))
    if year_first is None:
        raise refusal(
            next(iter(short_years)), "could have the year first or last, and the other dates do not tell which"
        )
    unsettled = ""
    proofs: dict[bool, str] = {}
    for text, parts in () if year_first else numbered.items():
        first, second = int(parts[1]), int(parts[3])
        if max(first, second) > 12:
            proofs.setdefault(first > 12, text)
        elif first != second and parts[2] != ".":  # With points, the day is always before the month.
            unsettled = unsettled or text
    if len(proofs) == 2:
        raise refusal(proofs[False], f"has the month first, but {proofs[True]!r} has the day first")
    if unsettled and not proofs:
        raise refusal(unsettled, "could have the day or the month first, and no other date in the column tells which")
    day = cache(partial(_day, day_first=False not in proofs, year_first=year_first))

    clocks: dict[str, timedelta] = {}

    def time_of(text: str) -> datetime:
        with suppress(ValueError):
            if moment := moments[text]:
                if (clock := moment.string[moment.end("date") :]) not in clocks:
                    clocks[clock] = _clock(moment)
                return day(moment["date"]) + clocks[clock]
        raise refusal(text, "is not a date")

    return np.asarray(pd.DatetimeIndex([time_of(text) if text else None for text in distinct]), "datetime64[us]")[codes]


def _is_year_first(dates: list[re.Match[str]]) -> bool | None:
    """Whether dates such as `23-01-04` start with the year. None if they may, and it would change their order."""
    if not dates:
        return False
    first, middle, last = np.array([[MONTHS.get(p[:3]) or int(p) for p in date.groups()] for date in dates]).T
    if middle.max() > 12 or last.max() > 31 or last.min() < 1:
        return False
    if first.max() > 31 or first.min() < 1:
        return True
    # In a log the day varies more than the year does.
    same_order = np.array_equal(np.lexsort([last, middle, first]), np.lexsort([first, middle, last]))
    return False if np.ptp(first) >= np.ptp(last) and (same_order or np.ptp(first) > 12) else None


def _day(text: str, day_first: bool, year_first: bool) -> datetime:
    numbers = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
    year_first = len(numbers[0]) == 4 or (year_first and len(numbers[-1]) == 2)
    year = numbers.pop(0 if year_first else -1)
    if name := re.search(_MONTH, text):
        month, day = MONTHS[name[0][:3]], int(numbers[0]) if numbers else 1
    else:
        month, day = [*map(int, numbers if year_first or not day_first else numbers[::-1]), 1][:2]
    return datetime(int(year) if len(year) == 4 else datetime.strptime(year, "%y").year, month, day)


def _clock(moment: re.Match[str]) -> timedelta:
    hour, minute = int(moment["hour"] or 0), int(moment["minute"] or 0)
    second = float((moment["second"] or "0").replace(",", "."))
    if hour > (12 if moment["half"] else 24) or minute > 59 or second >= 61:
        raise ValueError(moment[0])
    if moment["half"]:
        hour = hour % 12 + (12 if moment["half"] == "p" else 0)
    zone = int(moment["hours"] or 0) * 60 + int(moment["minutes"] or 0)
    return timedelta(hours=hour, minutes=minute + (zone if moment["sign"] == "-" else -zone), seconds=second)
