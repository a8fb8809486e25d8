"""Showing a training while it runs, and when it is done."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from stoker.cli.output import print_table, say

_USUAL_SCORES = (
    "target",
    "scheme",
    "n",
    "rmse",
    "unit",
    "basis",
    "r2",
    "mae",
    "bias",
    "coverage",
    "rmse_of_mean",
    "rmse_of_last",
)
_FIGURES = ("mse", "rmse", "r2", "rmse_groups", "r2_groups", "weight", "weight_unseen", "trials")
_NOT_IN_TABLE = ("bias", "params", "equation", "note")
_SCHEMES = {
    "rows": "a new run or sample like those in training",
    "groups": "an unseen feedstock, study or batch",
    "time": "the future, from the past",
    "loo": "leaving out one sample at a time",
    "holdout": "a quarter of the samples, kept out of the whole search",
}


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a training's `progress`, which draws a bar on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    def progress(share: float) -> None:
        if sys.stderr.isatty():
            bar.start()  # Not before the search: it starts a thread, after which no worker could be forked.
            bar.update(task, completed=share)

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=1.0)
    try:
        yield progress
    finally:
        if bar.live.is_started:
            bar.stop()


def print_scores(record: Mapping[str, Any]) -> None:
    scores = record["scores"]
    print_table(scores, _filled(scores, _USUAL_SCORES), "Scores on held-out rows")
    if extra := list(dict.fromkeys(key for row in scores for key in row if key not in (*_USUAL_SCORES, "width"))):
        print_table(scores, ["target", "scheme", *_filled(scores, extra)])
    for scheme in dict.fromkeys(row["scheme"] for row in scores):
        say(f"{scheme}: {_SCHEMES[scheme]}.")
    say()


def print_search(record: Mapping[str, Any], name: str, version: int) -> None:
    """What the search tried, and where its studies are if it sampled any."""
    from stoker.model.record import describe_search
    from stoker.tuning.journal import journal_path
    from stoker.write.workspace import workspace

    say(f"The search tried {describe_search(record['trials'])}.")
    if any(trial["sampler"] for trial in record["trials"]):
        say(f"Its Optuna studies are in {journal_path(workspace() / 'journals', name, version)}")


def print_leaderboard(record: Mapping[str, Any]) -> None:
    """The blend and each family alone, then each target's best equation, and any chosen wavelengths."""
    rows, equations = [], []
    for target in dict.fromkeys(row["target"] for row in record["leaderboard"]):
        own = [row for row in record["leaderboard"] if row["target"] == target]
        if sum(bool(row["weight"] or row["weight_unseen"]) for row in own) > 1:
            rows.append(_blend_row([score for score in record["scores"] if score["target"] == target]))
        rows += own
        equations += [f"{row['family']}: {row['equation']}\n" for row in own if row["equation"]][:1]
    described = [key for key in record["leaderboard"][0] if key not in (*_FIGURES, *_NOT_IN_TABLE)]
    print_table(rows, _filled(rows, [*described, *_FIGURES]), "Leaderboard")
    for equation in equations:
        say(equation)
    if "wavelengths" in record:
        say(f"Wavelengths (nm): {', '.join(f'{band:g}' for band in record['wavelengths'])}\n")


def _blend_row(scores: list[Mapping[str, Any]]) -> dict[str, Any]:
    main, groups = scores[0], next((score for score in scores if score["scheme"] == "groups"), {})
    row = {"target": main["target"], "family": "(blend)", "mse": main["rmse"] ** 2, "rmse": main["rmse"]}
    return row | {"r2": main["r2"], "rmse_groups": groups.get("rmse"), "r2_groups": groups.get("r2")}


def _filled(rows: Sequence[Mapping[str, Any]], columns: Iterable[str]) -> list[str]:
    return [column for column in columns if any(row.get(column) not in (None, "") for row in rows)]
