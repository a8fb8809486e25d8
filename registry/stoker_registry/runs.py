"""A model's record as MLflow runs: one for the training, and a child for each family and target."""

import csv
import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stoker.model import Model
from stoker_registry.stores.base import Run

_LONGEST_VALUE = 5000
_FAMILY_SCORES = ("rmse", "mse", "r2", "rmse_groups", "r2_groups", "weight", "weight_unseen", "trials", "terms")


def training_run(model: Model, name: str) -> Run:
    record, provenance = model.record, model.record["provenance"]
    params = {"process": model.process, **record["options"]}
    params |= {key: provenance[key] for key in ("source", "data_sha256", "rows", "seed")}
    scores = {
        f"{safe_key(score['target'])}/{score['scheme']}/{safe_key(key)}": value
        for score in record["scores"]
        for key, value in score.items()
    }
    tags = {f"package/{safe_key(package)}": version for package, version in provenance["packages"].items()}
    tags |= {"mlflow.source.name": "stoker", "stoker.grouping": record["grouping"]}
    if record["notes"]:
        tags["stoker.notes"] = "\n".join(record["notes"])
    return Run(
        name=f"{name} on {provenance['source']}"[:250],
        params=_texts({safe_key(key): value for key, value in params.items()}),
        metrics=list(_metrics(scores)),
        tags=_texts(tags),
        seconds=provenance["seconds"],
        children=list(_family_runs(model)),
    )


def write_tables(model: Model, folder: Path) -> None:
    """Scores, leaderboard and held-out predictions, as files that MLflow's pages show."""
    for name in ("scores", "leaderboard"):
        columns = list(dict.fromkeys(key for row in model.record[name] for key in row))
        _write_csv(
            folder / f"{name}.csv", columns, ([_cell(row.get(c)) for c in columns] for row in model.record[name])
        )
    columns = ["target", "scheme", "row", "sample", "fold", "measured", "predicted", "low", "high"]
    _write_csv(folder / "held_out.csv", columns, _held_out(model))


@lru_cache(maxsize=1024)
def safe_key(text: str) -> str:
    """Part of a key that MLflow accepts. Where characters had to go, a hash keeps different texts apart."""
    safe = re.sub(r"[^\w -]+", "_", text)[:100]
    return text if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _family_runs(model: Model) -> Iterator[Run]:
    studies = defaultdict(list)
    for trial in model.record["trials"]:
        studies[trial["family"], trial["study"]].append(trial)
    for row in model.record["leaderboard"]:
        family, target = row["family"], row["target"]
        trials = studies.get((family, target)) or studies.get((family, "all targets"), [])
        metrics = list(_metrics({key: row.get(key) for key in _FAMILY_SCORES}))
        tags = {"stoker.family": family, "stoker.target": target}
        tags |= {f"stoker.{key}": row[key] for key in ("equation", "bands", "note") if row.get(key) not in (None, "")}
        for trial in trials:
            figures = {"trial/loss": trial["value"], "trial/seconds": trial["seconds"]}
            figures |= {f"trial/rmse_{scheme}": rmse for scheme, rmse in trial["rmse"].get(target, {}).items()}
            metrics += _metrics(figures, trial["number"])
            tags[f"trial/{trial['number']:04}"] = {"state": trial["state"], "params": trial["params"]}
        params = {safe_key(key): value for key, value in (row["params"] or {}).items()}
        seconds = sum(trial["seconds"] for trial in trials)
        yield Run(f"{family}: {target}"[:250], _texts(params), metrics, _texts(tags), seconds)


def _metrics(figures: Mapping[str, Any], step: int = 0) -> Iterator[tuple[str, float, int]]:
    for key, value in figures.items():
        if isinstance(value, int | float | np.number) and math.isfinite(value):
            yield key, float(value), step


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    """The model's file keeps what is cut from a value too long for MLflow."""
    return {key: _text(value)[:_LONGEST_VALUE] for key, value in values.items()}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return re.sub(r"^(?=[=+@\t\r-])", "'", _text(value))  # A spreadsheet would run it as a formula.


def _held_out(model: Model) -> Iterator[Sequence[Any]]:
    evidence = model.evidence
    names = np.array([_cell(name) for name in evidence.names], dtype=object)
    for scheme, held in evidence.held_out.items():
        for t, target in enumerate(model.targets):
            scored = ~np.isnan(held["value"][:, t] + evidence.y[held["row"], t])
            rows, label = held["row"][scored], _cell(target.label)
            columns = [evidence.rows[rows], names[rows], held["fold"][scored], evidence.y[rows, t]]
            columns += [held[name][scored, t] for name in ("value", "low", "high")]
            yield from ((label, scheme, *cells) for cells in zip(*(column.tolist() for column in columns), strict=True))


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)
