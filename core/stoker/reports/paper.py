"""The folder of files for a paper. Writing it again leaves one consistent set.

It holds each figure as SVG with its data as CSV, and `captions.csv`, `folds.csv`, `held-out.csv`, `scores.csv`,
`leaderboard.csv` and `methods.txt`. Folds count from 1. A figure that the user changed is never removed.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from stoker.declare.figure import Figure
from stoker.write import check_replaceable, overwriting, replacing, write_table
from stoker.write.ownership import is_unrecorded_output, objection

_INDEX = "captions.csv"
_COPYING_SECONDS = 2


def write_paper(
    folder: Path, figures: Sequence[tuple[Figure, str]], others: Mapping[str, pd.DataFrame | str]
) -> list[str]:
    """Write each figure's data and SVG, then `others` by file name, and remove the figures of an earlier report.

    Returns:
        A note for each earlier figure that had to stay.

    Raises:
        StokerError: A file cannot be written. If one is the user's own, nothing was written.
    """
    files: dict[Path, pd.DataFrame | str] = {}
    captions: dict[str, dict[str, str]] = {}
    for figure, svg in figures:
        stem = re.sub(r"\W+", "-", figure.title.lower()).strip("-")[:80] or "figure"
        while stem in captions:
            stem += f"-{len(captions) + 1}"
        captions[stem] = {"file": stem, "title": figure.title, "caption": figure.caption}
        files[folder / "figures" / f"{stem}.csv"] = with_index(figure.data)
        if figure.draw:
            files[folder / "figures" / f"{stem}.svg"] = svg
    files |= {folder / name: content for name, content in others.items()}
    files[folder / _INDEX] = pd.DataFrame(captions.values())

    index, notes = folder / _INDEX, []
    vouched = is_unrecorded_output(index)
    with overwriting(vouched):
        for path in files:
            check_replaceable(path)
        for path in (path for path in _listed_figures(index) if path not in files):
            with suppress(OSError):
                untouched = vouched and path.stat().st_mtime <= index.stat().st_mtime + _COPYING_SECONDS
                if untouched or not objection(path):
                    path.unlink()
            if path.exists():
                notes.append(f"{path} is from an earlier report, but it may hold your changes, so it was kept.")
        for path, content in files.items():
            write_text(content, path) if isinstance(content, str) else write_table(content, path)
    return notes


def _listed_figures(index: Path) -> Iterator[Path]:
    """The files that an earlier report's index names."""
    with suppress(OSError, ValueError, csv.Error), index.open(encoding="utf-8-sig", newline="") as file:
        stems = [row.get("file") or "" for row in csv.DictReader(file)]
        for stem in filter(re.compile(r"[\w-]+").fullmatch, stems):
            yield from filter(Path.is_file, (index.parent / "figures" / f"{stem}.{kind}" for kind in ("csv", "svg")))


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Row labels become a column; row positions do not."""
    positions = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    return frame if positions else frame.reset_index(allow_duplicates=True)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
