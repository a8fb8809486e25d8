"""Choosing the rows that an adjustment learns from, and pairing them with the first instrument's.

Training samples are recognised by name, or by two or more equal laboratory values. The spectra of `--primary` pair by
sample name, or else by order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stoker.evaluation.samples import find_rows, sample_codes, sample_means
from stoker.model import Model
from stoker.model.training_rows import training_rows
from stoker.runtime import Array, StokerError
from stoker.schema.prediction import Reading

MIN_SAMPLES = 8
_MOST_DISAGREEING = 0.2


@dataclass(frozen=True)
class Samples:
    """The rows that an adjustment learns from. `codes` numbers their samples from 0."""

    x: Array
    y: Array
    known: Array
    codes: Array
    optimism: Array
    """(rows, targets): what to add to a training sample's prediction, to make it like a held-out one."""
    primary: Array | None
    """Each row's spectrum on the first instrument, if there are pairs."""
    measured: Array
    """For each target, whether `y` is from the laboratory. Otherwise it is the first instrument's prediction."""
    rows: Array
    names: list[str]
    notes: list[str]


def choose_samples(
    model: Model, reading: Reading, primary: Reading | None, method: str, optimism: Mapping[str, Array]
) -> Samples:
    """`model` is without its earlier adjustments, and `optimism` has each target's for the training rows."""
    x, y, known, notes = reading.x, reading.y, reading.known, list(reading.remarks)
    keep = ~np.isnan(model.predict_matrix(x, reading.notes, known)[model.targets[0].name])
    if not keep.all():
        row, why = reading.rows[~keep][0], reading.notes.text[~keep][0]
        notes.append(f"{(~keep).sum()} rows get no prediction and were left out, such as row {row}: {why}.")

    first = None
    if primary:
        first, first_y, how = _pair(primary, reading)
        y = np.where(np.isnan(y), first_y, y)
        notes.append(f"The two instruments' spectra were paired {how}.")
    if model.spectrum:
        codes, trained = sample_codes(x, reading.labels, y), model.evidence.samples[: training_rows(model)]
        twins = _training_samples(model, x if first is None else first, y, reading.labels)
        y = np.where(np.isnan(y) & (twins[:, None] >= 0), model.evidence.y[twins], y)
        paired = len(set(codes[keep & (twins >= 0)]))
        enough = paired >= MIN_SAMPLES and (method == "pds" or paired == len(set(codes[keep])))
        if first is None and method in ("auto", "pds") and enough:
            means = sample_means(model.evidence.x[: len(trained)], trained)
            first = _take(means[np.unique(trained, return_inverse=True)[1]], twins)
            notes.append(f"{paired} samples are training samples, whose spectra stand for the first instrument.")
    else:
        codes, twins = sample_codes(x, reading.labels), find_rows(x, model.evidence.x[: training_rows(model)])
        twins = np.where(_agree(y, model.evidence.y[twins]) == 1, twins, -1)
    if first is None and method == "pds":
        raise StokerError(
            "PDS needs the same samples on both instruments. Name them as in the training file, give their spectra "
            "from the first instrument with --primary FILE, or use --method slope."
        )

    usable = ~np.isnan(y).all(axis=1) if first is None else ~np.isnan(first).any(axis=1)
    if (keep & ~usable).any():
        lacking = "laboratory value" if first is None else "spectrum from the first instrument"
        notes.append(f"{(keep & ~usable).sum()} rows have no {lacking}, and were left out.")
    keep &= usable
    x, y, known, twins, codes = x[keep], y[keep], known[keep], twins[keep], pd.factorize(codes[keep])[0]
    first = None if first is None else first[keep]

    counts = np.array([len(set(codes[~np.isnan(values)])) for values in y.T])
    measured = counts >= MIN_SAMPLES
    if first is not None and not measured.all() and len(set(codes)) >= MIN_SAMPLES:
        y = np.where(measured, y, model.values(first, known))
        lacking = ", ".join(column.name for column, has in zip(model.targets, measured, strict=True) if not has)
        notes.append(
            f"With too few laboratory values, {lacking} were judged against the first instrument's predictions, and "
            "those predictions' own error was added."
        )
    elif not measured.all():
        raise StokerError(_too_few(model, counts, first is not None))

    own = np.column_stack([optimism[column.name][twins] for column in model.targets]) * (twins[:, None] >= 0)
    names = [reading.labels[i] or f"row {reading.rows[i]}" for i in np.flatnonzero(keep)]
    return Samples(x, y, known, codes, own * measured, first, measured, reading.rows[keep], names, notes)


def _training_samples(model: Model, x: Array, y: Array, labels: Sequence[str]) -> Array:
    """For each spectrum, a training row of the same sample, or -1.

    Any instrument may number its samples from 1, so names count only if the laboratory values do not contradict them.
    """
    count, evidence = training_rows(model), model.evidence
    twins, named = find_rows(x, evidence.x[:count]), _find_names(labels, evidence.names[:count])
    agree = _agree(y, evidence.y[named])[named >= 0]
    if (agree == 0).sum() <= _MOST_DISAGREEING * np.isfinite(agree).sum():
        twins = np.where(twins < 0, named, twins)
    # Two or more equal laboratory values identify a sample as well as a name does.
    given = ~np.isnan(y).all(axis=0)
    valued = find_rows(y[:, given], evidence.y[:count, given])
    return np.where((twins < 0) & ((~np.isnan(y)).sum(axis=1) >= 2), valued, twins)


def _pair(primary: Reading, second: Reading) -> tuple[Array, Array, str]:
    """For each row of `second`, the first instrument's mean spectrum and laboratory values; and how they paired."""
    usable = ~primary.notes.blank
    if all(primary.labels) and all(second.labels):
        names, codes = np.unique(np.array(primary.labels)[usable], return_inverse=True)
        found = _find_names(second.labels, names.tolist())
        if (found < 0).all():
            raise StokerError(
                f"No sample has the same name in both files: one has {second.labels[0]!r}, the other "
                f"{primary.labels[0]!r}. Give each sample one name."
            )
        x, y = (_take(sample_means(values[usable], codes), found) for values in (primary.x, primary.y))
        return x, y, "by name"
    if len(primary.x) != len(second.x):
        raise StokerError(
            f"The two instruments' files have {len(primary.x)} and {len(second.x)} rows, and no sample names to pair "
            "them by. Add a column named sample to both."
        )
    return np.where(usable[:, None], primary.x, np.nan), primary.y, "in the order of their rows"


def _find_names(names: Sequence[str], among: Sequence[str]) -> Array:
    first = {name: position for position, name in reversed(list(enumerate(among))) if name}
    return np.array([first.get(name, -1) for name in names], dtype=int)


def _take(values: Array, rows: Array) -> Array:
    return np.where(rows[:, None] < 0, np.nan, values[rows])


def _agree(y: Array, trained: Array) -> Array:
    """1 where a row's values match those in training, 0 where one differs, NaN where none can be compared."""
    both = ~np.isnan(y + trained)
    return np.where(both.any(axis=1), (np.isclose(y, trained, rtol=5e-3) | ~both).all(axis=1), np.nan)


def _too_few(model: Model, counts: Array, paired: bool) -> str:
    short = [f"{c.name} has {n}" for c, n in zip(model.targets, counts, strict=True) if n < MIN_SAMPLES]
    others = [f"--target {c.name}" for c, n in zip(model.targets, counts, strict=True) if n >= MIN_SAMPLES]
    what = "spectra from both instruments" if paired else "laboratory values"
    remedy = f", or keep only the other targets with {' '.join(others)}" if others else ""
    return (
        f"An adjustment needs {what} for at least {MIN_SAMPLES} samples, and better 10 to 20: {', '.join(short)}. "
        f"Add them to the data{remedy}."
    )
