"""Showing a training while it runs, and when it is done."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stoker.cli.output import print_table, say

_USUAL_SCORES = ("target", "scheme", "n", "rmse", "unit", "basis", "r2", "mae", "bias", "coverage", "rmse_of_mean")
_LEADERBOARD = (
    *("target", "family", "terms", "bands", "components", "r2_calibration", "sec", "mse", "rmse", "r2"),
    *("rmse_groups", "r2_groups", "weight", "weight_unseen", "trials"),
)
_SCHEMES = {
    "rows": "a new run or sample like those in training",
    "groups": "an unseen feedstock, study or batch",
    "time": "the future, from the past",
    "loo": "leaving out one sample at a time",
    "holdout": "a quarter of the samples, kept out of the whole search",
}


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def print_scores(record: Mapping[str, Any]) -> None:
    scores = record["scores"]
    print_table(scores, _filled(scores, _USUAL_SCORES), "Scores on held-out rows")
    if extra := list(dict.fromkeys(key for row in scores for key in row if key not in (*_USUAL_SCORES, "width"))):
        print_table(scores, ["target", "scheme", *_filled(scores, extra)])
    for scheme in dict.fromkeys(row["scheme"] for row in scores):
        say(f"{scheme}: {_SCHEMES[scheme]}.")
    say()


def print_leaderboard(record: Mapping[str, Any]) -> None:
    """Each family alone, then each target's best equation, and the wavelengths of a model for a cheap sensor."""
    rows = record["leaderboard"]
    print_table(rows, _filled(rows, _LEADERBOARD), "Each family alone")
    for target in dict.fromkeys(row["target"] for row in rows):
        if best := next((row for row in rows if row["target"] == target and row["equation"]), None):
            say(f"{best['family']}: {best['equation']}")
    if "wavelengths" in record:
        say(f"Wavelengths (nm): {', '.join(f'{band:g}' for band in record['wavelengths'])}")


def _filled(rows: list[Mapping[str, Any]], columns: Any) -> list[str]:
    return [column for column in columns if any(row.get(column) not in (None, "") for row in rows)]
