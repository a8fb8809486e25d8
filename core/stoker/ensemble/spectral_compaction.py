"""Shortening the kernels in a blend for spectra, since a camera asks it about every pixel.

A kernel on spectra is mostly a slope in many directions, which takes many training rows to build. A pair of made-up
support rows, one on each side of the centre, gives a target's whole slope. A few training rows, weighted anew, then
give the bends. The change is checked on made-up spectra, and its root mean square stays within about 5% of the
interval's half-width. A kernel that cannot be shortened within that stays whole.
"""

from dataclasses import replace

import numpy as np

from stoker.ensemble.compaction import SHARE_OF_HALF_WIDTH
from stoker.ensemble.selection import Probes, few_terms
from stoker.runtime import Predictor
from stoker.runtime.forms import Chain, Form, Kernel, Sum, similarities, similarity
from stoker.runtime.parts import Array, parts_of

_PROBES, _PROBES_A_COLUMN = 1600, 8
_COSTLY_SUPPORT_ROWS, _MOST_SUPPORT_ROWS = 40, 500
_PAIR_DISTANCE = 0.3
"""From the centre, as a share of a spectrum's usual distance."""
_WORTHWHILE = 0.6
"""The greatest share of its support rows that a shortened kernel keeps."""


def with_short_kernels(model: Predictor) -> Predictor:
    """The `model` of spectra with its members' kernels shortened. Their changes are taken to be unrelated."""
    kernels = sum(isinstance(part, Kernel) for member in model.members for part in parts_of(member.form))
    members = []
    for i, member in enumerate(model.members):
        pulls = np.array([_pull(model, i, name) for name in member.targets]) * np.sqrt(kernels)
        members.append(replace(member, form=_shortened(member.form, pulls)) if np.isfinite(pulls).all() else member)
    return replace(model, members=members)


def _pull(model: Predictor, i: int, name: str) -> float:
    """How far a unit of member `i` moves a target, over the change that is allowed at the target's median."""
    t = [column.name for column in model.targets].index(name)
    head, median, pulls = model.heads[t], np.nanmedian(model.evidence.y[:, t], keepdims=True), []
    for blend in (head.known, head.unseen):
        low, high = head.interval(median, np.array([blend.width]))
        allowed = SHARE_OF_HALF_WIDTH * float(high[0] - low[0]) / 2
        weight = blend.weights @ np.equal(blend.members, i)
        pulls.append(weight / allowed if allowed > 0 and blend.width < np.inf else np.inf)
    return max(pulls)


def _shortened(form: Form, pulls: Array) -> Form:
    match form:
        case Chain():
            return replace(form, form=_shortened(form.form, pulls))
        case Sum():
            pairs = zip(form.forms, form.weights, strict=True)
            return replace(form, forms=[_shortened(each, pulls * abs(weight)) for each, weight in pairs])
        case Kernel() if len(form.support) > _COSTLY_SUPPORT_ROWS:
            return _fewer_support_rows(form, pulls)
    return form


def _fewer_support_rows(kernel: Kernel, pulls: Array) -> Kernel:
    """The intercept stays, and with it the value for a spectrum that is far from all others."""
    z = _made_up_rows(kernel.support)
    probes, values = Probes.of([(z, np.ones(len(z)))]), kernel.predict(z) - kernel.intercept
    fitted, squares = probes.fitted, np.vecdot(z, z)[:, None]
    # What a row at the centre gives, and what moving it a little along each column adds.
    level = similarity(squares, kernel.shape)
    plane = np.hstack([z * (level - similarity(squares + 1e-6, kernel.shape)) / 1e-6, level])
    # Where a row has a large weight, the kernel bends most.
    order = np.argsort(-np.linalg.norm(kernel.weights * pulls, axis=1), kind="stable")
    support = kernel.support[order[:_MOST_SUPPORT_ROWS]]
    both = np.hstack([similarities(z, support, kernel.shape), values * pulls])
    slopes = np.linalg.lstsq(plane[fitted], both[fitted], rcond=1e-8)[0]
    terms, bends = np.hsplit(both - plane @ slopes, [len(support)])
    most = min(int(_WORTHWHILE * len(kernel.support)), len(support))
    if (weights := few_terms(terms, bends, probes, _COSTLY_SUPPORT_ROWS, most)) is None:
        return kernel

    ways = (slopes[:-1, len(support) :] - slopes[:-1, : len(support)] @ weights).T[pulls > 0]
    ways *= _PAIR_DISTANCE * np.sqrt(squares.mean()) / np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-300)
    support = np.vstack([support[weights.any(axis=1)], ways, -ways, np.zeros(z.shape[1])])
    terms = similarities(z, support, kernel.shape)
    weights = np.linalg.lstsq(terms[fitted], values[fitted], rcond=1e-11)[0]
    misses = (terms @ weights - values) * pulls
    close = probes.miss(misses[rows] for rows in probes.checks) <= 1
    return replace(kernel, support=support, weights=weights) if close else kernel


def _made_up_rows(support: Array) -> Array:
    """Support rows, each moved by part of the difference between two others, and given new noise."""
    random, count = np.random.default_rng(0), max(_PROBES, _PROBES_A_COLUMN * support.shape[1])
    own, first, second = support[random.integers(len(support), size=(3, count))]
    # Spectra vary in a few directions. Most of the others hold only noise.
    noise = np.median(np.linalg.svd(support, compute_uv=False)) / np.sqrt(max(support.shape))
    return own + random.uniform(0.0, 0.7, (count, 1)) * (first - second) + random.normal(0.0, noise, own.shape)
