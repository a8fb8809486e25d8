"""The columns that sort rows into groups, samples and time.

A column named like `group`, `study`, `reference`, `title` or `doi` is the group if it has three labels or more. A name
on a block's first row only is filled down. In a table without analyses, a feedstock's name serves. Labels that differ
only in case, spacing or a closing period are one label.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from stoker.read import Table
from stoker.read.findings import option, quoted, row_list
from stoker.runtime.headers import readings
from stoker.runtime.parts import Array
from stoker.runtime.texts import label_key
from stoker.schema.dataset import Labels
from stoker.schema.meaning import own_name
from stoker.schema.remarks import Remarks
from stoker.schema.time_order import seconds_or_numbers

_ID = r"(?:id|name|no|nr|number|code|label)?"
_STUDY_WORDS = ("group", "stud(?:y|ie)", "reference|ref|paper|publication|citation|literature|title", "doi|author")
_STUDY = [re.compile(rf"(?:{words})s?{_ID}") for words in _STUDY_WORDS]
_FEEDSTOCK = re.compile(rf"(?:type)?(?:feedstock|biomass|fuel|(?:raw)?material|species)(?:type|{_ID})")
_SOURCE = re.compile(rf"(?:data)?sources?{_ID}")
_SAMPLE = re.compile(rf"(?:sample|specimen){_ID}|id")
_LEAST_STUDIES, _LEAST_FEEDSTOCKS = 3, 5


def feedstock_header(table: Table) -> str | None:
    """A column of text that names each row's feedstock."""
    return next((h for h in _called(table, _FEEDSTOCK) if table.frame[h].dtype.kind != "f"), None)


def sample_header(table: Table, taken: Collection[str | None] = ()) -> str | None:
    return next((header for header in _called(table, _SAMPLE) if header not in taken), None)


def study_header(table: Table, taken: Collection[str | None], *, or_feedstock: bool) -> str | None:
    """A column that names each row's study, or failing that its feedstock, if it makes enough groups."""
    options = [(header, _LEAST_STUDIES) for words in _STUDY for header in _called(table, words)]
    options += [(header, _LEAST_FEEDSTOCKS) for header in _called(table, _SOURCE)]
    if or_feedstock and (header := feedstock_header(table)):
        options.append((header, _LEAST_FEEDSTOCKS))
    for header, least in options:
        cells = table.frame[header].dropna()
        if header not in taken and least <= cells.nunique() < len(table.rows):
            return header
    return None


def names_studies(header: str) -> bool:
    return any(words.fullmatch(readings(header)[0].key) for words in _STUDY)


def filled_down(table: Table, header: str, remarks: Remarks) -> Table:
    """Where a study is named only on its block's first row, give the block's other rows that name."""
    cells = table.text(header)
    blank = cells == ""
    # In a column that is filled row by row, a gap mostly follows a name that was repeated.
    before = np.flatnonzero(~blank[:-1] & blank[1:])
    repeated = (before > 0) & (cells[before] == cells[before - 1])
    row_by_row = blank.mean() < 0.2 and (cells[1:] == cells[:-1])[~blank[1:]].any()
    if not len(before) or repeated.mean() >= 0.5 or row_by_row:
        return table
    rows = table.rows[blank & (np.cumsum(~blank) > 0)]
    remarks.note(f"{header!r} is named on each block's first row, so {row_list(rows)} took the name above.", rows)
    return table.filled_down(header)


def labels_of(table: Table, header: str, remarks: Remarks) -> Labels:
    """Each row's label, with spellings that differ only in case or spacing made one."""
    cells = table.text(header).tolist()
    commonest: dict[str, str] = {"": ""}
    counts = Counter(cells)
    for text, _ in counts.most_common():
        commonest.setdefault(label_key(text), text)
    spelt = {text: commonest[label_key(text)] for text in counts}
    values = [spelt[text] for text in cells]
    if merged := {text for text, label in spelt.items() if label not in ("", text)}:
        rows = table.rows[[text in merged for text in cells]]
        examples = quoted(dict.fromkeys(spelt[text] for text in sorted(merged)), 3)
        remarks.note(
            f"In {header!r}, other cases or spacings of {examples} count as the same ({row_list(rows)}).", rows
        )
    return Labels(header, values)


def times_of(table: Table, header: str, remarks: Remarks) -> Array:
    """A number for each row that grows with time: seconds for dates."""
    values = seconds_or_numbers(table, header, remarks)
    rows = table.rows[~np.isfinite(values)]
    if len(rows) == len(values):
        remarks.refuse(f"The column {header!r} holds neither dates nor numbers. Name another with --time.")
    elif len(rows):
        remarks.refuse(f"{header!r} gives no time in {row_list(rows)}. Fill it in, or add {excluding(rows)}.")
    return values


def point_out_dates(table: Table, headers: Sequence[str], remarks: Remarks) -> None:
    for header in [header for header in headers if is_date(table, header) and table.frame[header].nunique() > 2][:1]:
        remarks.note(
            f"{header!r} holds dates, and is not used. If the rows are a log, in which neighbours are alike and the "
            f"plant drifts, the scores are too good: add {option('--time', header)} to score on later rows."
        )


def is_date(table: Table, header: str) -> bool:
    """Whether a column holds dates, or numbers under a header such as `timestamp`."""
    if table.frame[header].dtype.kind == "f":
        return readings(header)[0].key in ("date", "datetime", "timestamp")
    return table.holds_dates(header)


def excluding(rows: Array) -> str:
    """The option that leaves these rows out, or an example of it when they are many."""
    shown, _, more = row_list(rows, 12).partition(" and ")
    return option("--exclude", shown.replace(", ", ",")) + " and so on" * bool(more)


def ignoring(header: str) -> str:
    """The option that leaves this column out."""
    return option("--column", f"{header}=ignore")


def _called(table: Table, words: re.Pattern[str]) -> list[str]:
    """The headers that these words spell, over text or whole numbers."""
    found = [h for h in table.frame.columns if words.fullmatch(readings(own_name(table, h))[0].key)]
    return [h for h in found if table.frame[h].dtype.kind != "f" or not (table.frame[h].dropna() % 1).any()]
