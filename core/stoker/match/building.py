"""From a file and the user's choices to the data set that the search starts from."""

import re

import numpy as np
import pandas as pd

from stoker.declare.process import Input, Target
from stoker.match.dataset import Dataset, Labels
from stoker.read import read_table
from stoker.runtime import Column


def _key(text):
    return re.sub(r"\[.*\]|[^a-z0-9]", "", text.lower())


def build_dataset(process, data, choices):
    table = read_table(data, sheet=choices.sheet, spectral=process.spectral)
    spectrum = None
    if process.spectral:
        from stoker.match.spectra import split_spectra

        spectrum, x, table = split_spectra(table, choices)
    headers = list(table.frame)
    found = {}
    for q in (*process.inputs, *process.targets):
        found |= {h: q for h in headers if _key(h) == _key(q.name)}
    find = lambda n: next(h for h in headers if _key(h) == _key(n) or (h in found and found[h].name == n))
    group = choices.group or next((h for h in headers if h in ("group", "feedstock") and h != choices.sample), None)
    targets = [find(n) for n in choices.targets] or [h for h, q in found.items() if isinstance(q, Target) and q.default]
    inputs = [find(n) for n in choices.inputs] or [h for h, q in found.items() if isinstance(q, Input)]
    if not inputs and not spectrum:
        jobs = (*targets, group, choices.sample, choices.time)
        inputs = [h for h in table.frame.select_dtypes("number") if h not in jobs and not h.startswith("fold")]

    def column(h):
        unit = "".join(re.findall(r"\[(.*)\]", h))
        q = found.get(h) or Input(re.sub(r"\s*\[.*\]", "", h), unit)
        offset = -273.15 if unit == "K" and q.unit == "degC" else 0.0
        low, high = (d if b is None else b - offset for b, d in zip(q.bounds, (-np.inf, np.inf)))
        values = table.frame[h]
        return Column(
            q.name,
            h,
            unit or q.unit,
            q.basis,
            (low, high),
            (1.0, offset),
            (),
            getattr(q, "role", "operator"),
            getattr(q, "required", False),
            None,
            (float(values.min()), float(values.max())),
        )

    y = table.frame[targets].to_numpy(float)
    keep = ~np.isnan(y).all(axis=1)
    table = table.take(keep)
    labels = lambda h: h and Labels(h, table.text(h).tolist())
    return Dataset(
        process,
        table.source,
        [column(h) for h in inputs],
        [column(h) for h in targets],
        x[keep] if spectrum else table.frame[inputs].to_numpy(float),
        y[keep],
        table.rows,
        spectrum,
        labels(choices.sample),
        labels(group),
        pd.factorize(table.frame[choices.time], sort=True)[0].astype(float) if choices.time else None,
    )
