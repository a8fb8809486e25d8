"""Measurements so far from their held-out predictions that they spoil a score, as a mistyped one does."""

from collections.abc import Iterator

import numpy as np

from stoker.runtime import Predictor

_HALF_WIDTHS = 3.0
_LEAST_SHARE = 0.5


def suspects(model: Predictor) -> Iterator[str]:
    """A note for any sample that lies far outside its interval, and makes up most of a target's squared error."""
    evidence = model.evidence
    for t, column in enumerate(model.targets):
        scheme = next(score["scheme"] for score in model.record["scores"] if score["target"] == column.name)
        held = evidence.held_out[scheme]
        value, low, high = (held[name][:, t] for name in ("value", "low", "high"))
        measured, samples = evidence.y[held["row"], t], evidence.samples[held["row"]]
        errors = np.nan_to_num(np.abs(value - measured))
        far = errors > _HALF_WIDTHS * np.maximum(high - value, value - low)
        squares = np.bincount(samples, far * errors**2)
        for sample in np.flatnonzero(squares > _LEAST_SHARE * (errors**2).sum()):
            from stoker.schema.labels import excluding  # It imports the file readers.

            own = np.flatnonzero(far & (samples == sample))
            rows = held["row"][own]
            remedy = "leave it out" if scheme == "adjusted" else f"add {excluding(evidence.rows[rows])}"
            yield (
                f"{column.name} of {evidence.names[rows[0]]} is given as {measured[own[0]]:g}, where the other samples "
                f"suggest {value[own].mean():.3g}. That is {squares[sample] / (errors**2).sum():.0%} of the squared "
                f"error. If it is a mistake, correct it or {remedy}."
            )
