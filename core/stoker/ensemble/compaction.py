"""Shortening a blend's members, so that it predicts sooner.

A kernel is a sum over support rows, and a forest is a sum over trees. A few of those terms, weighted anew, often give
almost the same values. The change is checked on made-up rows of known and of unseen feedstocks. Its root mean square
stays within about 5% of the interval's half-width, so the scores and the intervals still hold. A member that cannot be
shortened within that, or that would then go against a declared direction, stays whole. So does a model that was trained
with a single family. Spectra have a method of their own.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stoker.ensemble.candidates import BLENDS
from stoker.ensemble.selection import Probes, few_terms
from stoker.runtime import Predictor
from stoker.runtime.blends import Blend, Head, growth_factor
from stoker.runtime.forms import Chain, Form, Kernel, Rescaled, Sum, similarities
from stoker.runtime.monotone import Monotone
from stoker.runtime.parts import Array, parts_of
from stoker.runtime.steps import apply_steps
from stoker.runtime.trees import Trees

SHARE_OF_HALF_WIDTH = 0.05
_PROBES = 1600
_MARGIN_OF_RANGE, _SHARE_WITH_GAPS = 0.1, 0.2
_FEW_SUPPORT_ROWS, _MOST_SUPPORT_ROWS = 60, 500
_COSTLY_TREES, _COSTLY_SUPPORT_ROWS = 40, 150
_WORTHWHILE = 0.8
"""The greatest share of its terms that a shortened form keeps."""
_CURVATURE = 1.2
"""Terms are chosen by the slope of what is wrapped around them, so the whole member may miss by a little more."""


def compacted(model: Predictor, t: int, obeys: Callable[[Form], bool]) -> Predictor:
    """The `model` with target `t`'s own members shortened. `obeys` tells whether a form keeps its directions."""
    head, members = model.heads[t], list(model.members)
    blends: list[Blend] = [getattr(head, name) for name in BLENDS]
    long = [i for i, each in enumerate(members) if list(each.targets) == [head.column.name] and _is_long(each.form)]
    if not long or not model.design or not all(0 < blend.width < np.inf for blend in blends):
        return model
    x = [model.design.apply(_made_up_rows(model, name)) for name in BLENDS]
    with np.errstate(all="ignore"):
        slack = [_slack(model, head, blend, rows, long) for blend, rows in zip(blends, x, strict=True)]
        for i in long:
            weights = {k: b.weights[list(b.members).index(i)] for k, b in enumerate(blends) if i in b.members}
            if not weights:
                continue
            probes = Probes.of([(x[k], slack[k] / weight) for k, weight in weights.items()])
            whole = members[i].form
            short = _shortened(whole, probes)
            misses = ((short.predict(probes.x[r]) - whole.predict(probes.x[r]))[:, 0] for r in probes.checks)
            if probes.miss(misses) <= _CURVATURE and (_keeps_directions(short) or obeys(short)):
                members[i] = replace(members[i], form=short)
    return replace(model, members=members)


def _is_long(form: Form) -> bool:
    parts = parts_of(form)
    return any(isinstance(p, Trees) or (isinstance(p, Kernel) and len(p.support) > _FEW_SUPPORT_ROWS) for p in parts)


def _keeps_directions(form: Form) -> bool:
    """Whether a form keeps its directions whatever the weights inside it."""
    if isinstance(form, Chain | Rescaled):
        return _keeps_directions(form.form)
    return isinstance(form, Monotone)


def _made_up_rows(model: Predictor, blend: str) -> Array:
    """Training rows, most of them moved by part of the difference between two others. That keeps sums such as 100%."""
    random, x = np.random.default_rng(BLENDS.index(blend)), model.evidence.x
    own, first, second = x[random.integers(len(x), size=(3, _PROBES))]
    steps = random.uniform(-0.25, 1.0, (_PROBES, 1)).clip(0.0)
    low, high = np.transpose([column.span for column in model.inputs])
    margin, bounds = _MARGIN_OF_RANGE * (high - low), np.transpose([column.bounds for column in model.inputs])
    moved = (own + steps * np.nan_to_num(first - second)).clip(low - margin, high + margin).clip(*bounds)
    labels = [column.categories is not None for column in model.inputs]
    moved[:, labels] = np.where(steps > 0.5, first, own)[:, labels]
    if len(model.gap_patterns):
        patterns = model.gap_patterns[random.integers(len(model.gap_patterns), size=_PROBES)]
        moved[patterns & (random.random((_PROBES, 1)) < _SHARE_WITH_GAPS)] = np.nan
    if blend == "known" and model.feedstocks:
        moved[:, model.feedstocks.columns] = own[:, model.feedstocks.columns]
    return moved


def _slack(model: Predictor, head: Head, blend: Blend, x: Array, long: list[int]) -> Array:
    """How far each of the `long` members may move the blend on the design matrix `x`. Their changes are unrelated."""
    widths = np.full(len(x), blend.width)
    if head.log_width or head.growth[1]:
        values = model.blended(head, blend, {i: model.members[i].form.predict(x) for i in blend.members})
        widths *= values if head.log_width else growth_factor(head.growth, values)
    return SHARE_OF_HALF_WIDTH * widths / np.sqrt(max(len({*long} & {*blend.members}), 1))


def _shortened(form: Form, probes: Probes) -> Form:
    if not _is_long(form):
        return form
    match form:
        case Trees():
            return _fewer_trees(form, probes)
        case Sum() if all(map(_is_scaled_kernel, filter(_is_long, form.forms))):
            return _fewer_support_rows(form, probes)
        case Sum():
            pairs = zip(form.forms, form.weights * np.sqrt(sum(map(_is_long, form.forms))), strict=True)
            return replace(form, forms=[_shortened(each, probes.within(weight)) for each, weight in pairs])
        case Chain():
            probes = replace(probes, x=apply_steps(form.steps, probes.x))
        case Monotone():
            probes = replace(probes, x=form.held(probes.x))
        case Rescaled() if form.log[0]:
            probes = probes.within(form.predict(probes.x)[:, 0])
        case Rescaled():
            probes = probes.within(probes.x[:, form.baseline[0]] if form.baseline[0] >= 0 else 1.0)
        case _:
            return form
    return replace(form, form=_shortened(form.form, probes))


def _is_scaled_kernel(form: Form) -> bool:
    return isinstance(form, Chain) and isinstance(form.form, Kernel)


def _fewer_trees(trees: Trees, probes: Probes) -> Trees:
    """No weight is negative, so trees that each keep a direction still do."""
    terms = trees.leaf_values(probes.x).T
    means = terms.mean(axis=0)
    terms, most = terms - means, int(_WORTHWHILE * len(means))
    if (weights := few_terms(terms, terms.sum(axis=1), probes, _COSTLY_TREES, most, positive=True)) is None:
        return trees
    return replace(trees.weighted(weights), intercept=trees.intercept + float(means @ (1 - weights)))


def _fewer_support_rows(form: Sum, probes: Probes) -> Sum:
    """The kernels of a sum are shortened together, since one can stand in for another."""
    chains: dict[int, Any] = {k: each for k, each in enumerate(form.forms) if _is_scaled_kernel(each)}
    terms, supports, values = [], [], np.zeros(len(probes.x))
    for k, chain in chains.items():
        z, kernel = apply_steps(chain.steps, probes.x), chain.form
        # Where a row has a large weight, the kernel bends most.
        supports.append(kernel.support[np.argsort(-np.abs(kernel.weights[:, 0]), kind="stable")[:_MOST_SUPPORT_ROWS]])
        terms.append(form.weights[k] * similarities(z, supports[-1], kernel.shape))
        values += form.weights[k] * (kernel.predict(z) - kernel.intercept)[:, 0]
    most = min(int(_WORTHWHILE * sum(len(chain.form.support) for chain in chains.values())), _MOST_SUPPORT_ROWS)
    if (weights := few_terms(np.hstack(terms), values, probes, _COSTLY_SUPPORT_ROWS, most)) is None:
        return form
    forms = list(form.forms)
    for (k, chain), support in zip(chains.items(), supports, strict=True):
        own, weights = np.split(weights, [len(support)])
        kept = np.flatnonzero(own) if own.any() else [0]
        forms[k] = replace(chain, form=replace(chain.form, support=support[kept], weights=own[kept, None]))
    return replace(form, forms=forms)
