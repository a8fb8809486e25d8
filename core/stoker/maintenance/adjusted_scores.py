"""An adjusted model's intervals, domain, evidence and scores, from the adjustment's held-out samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from stoker.evaluation.metrics import Score, accuracy, rmse
from stoker.maintenance.adjustment_samples import Samples
from stoker.maintenance.corrections import Fit
from stoker.model import Model
from stoker.model.training_rows import training_rows
from stoker.runtime import Array
from stoker.runtime.blends import Head, growth_factor
from stoker.runtime.predictor import Evidence
from stoker.runtime.spectral_domain import SpectralDomain

SCHEME = "adjusted"
_GROUP = "adjustment samples"
_DOMAIN_FACTOR = 2.0
"""Times the 90th percentile of T² or Q, which is about where their log-normal tails have the 99.5th."""


def as_trained(model: Model) -> Mapping[str, Any]:
    """The scores, widths and limits from training, which every later adjustment starts from."""
    if "adjustment" in model.record:
        return model.record["adjustment"]["trained"]
    evidence, optimism = model.evidence, np.zeros(model.evidence.y.shape)
    held = evidence.held_out.get("rows") or next(iter(evidence.held_out.values()))
    optimism[held["row"]] = np.nan_to_num(held["value"] - model.values(evidence.x[held["row"]]))
    names = [column.name for column in model.targets]
    return {
        "scores": model.record["scores"],
        "widths": {head.column.name: [head.known.width, head.unseen.width] for head in model.heads},
        "limits": model.domain.limits if isinstance(model.domain, SpectralDomain) else None,
        "flattery": dict(zip(names, optimism.T, strict=True)),  # Saved models have this key.
    }


def rescored(model: Model, data: Samples, fit: Fit, trained: Mapping[str, Any]) -> Model:
    """The adjusted model with new intervals, domain, evidence and scores. `trained` is from `as_trained`.

    A few samples cannot show a model to be better than in training, so its RMSE and intervals never shrink. R² uses
    the training rows' variance. Where `data.y` holds the first instrument's predictions, their own error is added.
    """
    heads, scores, ends = [], [], np.full((2, *data.y.shape), np.nan)
    for t, head in enumerate(model.heads):
        name, has = head.column.name, ~np.isnan(data.y[:, t])
        truth, values, samples, fold = data.y[has, t], fit.held_out[has, t], data.codes[has], fit.fold[has]
        errors, floors = _interval_errors(head, truth, values), np.array(trained["widths"][name])
        widen = np.maximum if data.measured[t] else np.hypot
        known, unseen = widen(floors, _half_width(errors, samples)).tolist()
        heads.append(replace(head, known=replace(head.known, width=known), unseen=replace(head.unseen, width=unseen)))

        others = np.array([_half_width(errors[fold != k], samples[fold != k]) for k in range(fit.fold.max() + 1)])
        low, high = ends[:, has, t] = head.interval(values, widen(floors[1 - data.known[has]], others[fold]))
        before = next(score for score in trained["scores"] if score["target"] == name)
        variance = float(np.nanvar(model.evidence.y[: training_rows(model), t]))
        own = accuracy(truth, values)
        error = float(widen(before["rmse"], own["rmse"]))
        score: Score = {
            "target": name,
            "scheme": SCHEME,
            **own,
            "rmse": error,
            "r2": 1 - error**2 / variance,
            "coverage": float(np.mean((low <= truth) & (truth <= high))),
            "width": float(np.mean(high - low)),
            "rmse_of_mean": variance**0.5,
            "unit": before["unit"],
            "basis": before["basis"],
        }
        scores.append(score if data.measured[t] else score | {"mae": np.nan, "coverage": np.nan})

    if isinstance(domain := model.domain, SpectralDomain):
        limits = _DOMAIN_FACTOR * np.quantile(domain.distances(fit.held_out_x), 0.9, axis=0)
        domain = replace(domain, limits=np.maximum(trained["limits"], limits))
    held = {"fold": fit.fold, "known": data.known, "value": fit.held_out, "low": ends[0], "high": ends[1]}
    measured = np.where(data.measured, data.y, np.nan)
    evidence = with_samples(model, data.x, measured, data.rows, data.names, data.codes, held)
    return replace(model, heads=heads, domain=domain, evidence=evidence, record=model.record | {"scores": scores})


def _interval_errors(head: Head, truth: Array, values: Array) -> Array:
    if not head.log_width:
        return (values - truth) / growth_factor(head.growth, values)
    least = 1e-3 * np.abs(truth).max()
    return np.log(np.maximum(values, least) / np.maximum(truth, least))


def _half_width(errors: Array, samples: Array) -> float:
    """Student's 90% interval: fifteen errors are too few for a quantile."""
    return float(rmse(errors) * special.stdtrit(len(np.unique(samples)) - 1, 0.95))


def with_samples(
    model: Model, x: Array, y: Array, rows: Array, names: Sequence[str], samples: Array, held: Mapping[str, Array]
) -> Evidence:
    """The training rows and then the adjustment's, so that no later comparison scores the model on either."""
    old, count = model.evidence, training_rows(model)
    group_names = [*old.group_names] if _GROUP in old.group_names else [*old.group_names, _GROUP]
    return Evidence(
        x=np.vstack([old.x[:count], x]),
        y=np.vstack([old.y[:count], y]),
        rows=np.concatenate([old.rows[:count], rows]),
        names=[*old.names[:count], *names],
        samples=np.concatenate([old.samples[:count], old.samples[:count].max() + 1 + samples]),
        groups=np.concatenate([old.groups[:count], np.full(len(x), group_names.index(_GROUP))]),
        group_names=group_names,
        held_out={SCHEME: {"row": count + np.arange(len(x)), **held}},
    )
