"""Partial least squares for one target, with many folds, targets and band subsets advanced together.

A component's scores are `X X' r`, for the residual r of the training rows, made orthogonal to the earlier scores.
That is NIPALS without deflating X, so every fold shares one X and a component costs one matrix product for all.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stoker.runtime.parts import Array

_ROUNDING = 1e-14
_BATCH_CELLS = 400_000


def residual_path(x: Array, y: Array, train: Array, components: int) -> Iterator[Array]:
    """Every row's residual with 0, 1, ... `components` components, as (subsets, fits, rows), updated in place.

    `x` is (subsets, rows, bands). `y` and the mask `train` are (fits, rows). A fit stops changing at its rank.
    """
    subsets, rows, bands = x.shape
    x = x - x.mean(axis=1, keepdims=True)
    xt = x.transpose(0, 2, 1)
    gram = x @ xt if rows * (bands / 2 + len(y) * components) < 2 * bands * len(y) * components else None
    train = train.astype(float)
    counts = np.maximum(train.sum(axis=1, keepdims=True), 1.0)
    start = y - (y * train).sum(axis=1, keepdims=True) / counts
    noise = _ROUNDING * np.einsum("sij,sij->s", x, x)[:, None] * np.linalg.norm(start * train, axis=1)

    residual = np.repeat(start[None], subsets, axis=0)
    scores = np.empty((subsets, len(y), components + 1, rows))
    scores[:, :, 0] = counts**-0.5  # The intercept, so that orthogonal scores are also centred on the fold.
    yield residual
    for a in range(1, components + 1):
        left = residual * train
        t = left @ x @ xt if gram is None else left @ gram
        t -= ((t * train)[:, :, None] @ scores[:, :, :a].swapaxes(2, 3) @ scores[:, :, :a])[:, :, 0]
        length = np.sqrt(np.vecdot(t * train, t))
        t *= np.divide(1.0, length, out=np.zeros_like(length), where=length > noise)[..., None]
        scores[:, :, a] = t
        t *= np.vecdot(t, left)[..., None]
        residual -= t
        yield residual


def press(x: Array, y: Array, folds: Array, components: int) -> Array:
    """Held-out sums of squares, (subsets, targets, components + 1), for x of (subsets, rows, bands).

    `y` is (rows, targets) with NaN for gaps, and `folds` numbers each row's fold from 0.
    """
    held = folds == np.arange(folds.max() + 1)[:, None]
    seen = ~np.isnan(y.T)[:, None]
    train, test = ((seen & mask).reshape(-1, len(y)) for mask in (~held, held))
    values = np.repeat(np.nan_to_num(y.T), len(held), axis=0)
    # Each row is held out once for each target.
    cells = (np.arange(y.shape[1])[:, None] * len(held) + folds) * len(y) + np.arange(len(y))
    path = [each.reshape(len(x), -1)[:, cells] for each in residual_path(x, values, train, components)]
    return np.einsum("astr,tr->sta", np.square(path), test.ravel()[cells].astype(float))


def batched_press(matrices: Sequence[Array], y: Array, folds: Array, components: int) -> Array:
    """`press` for matrices of any widths, in batches that fit the processor's cache."""
    widths = np.array([matrix.shape[1] for matrix in matrices])
    cells = len(y) * (widths.max() + (folds.max() + 1) * y.shape[1] * components)
    order = np.argsort(widths, kind="stable")
    result = np.empty((len(matrices), y.shape[1], components + 1))
    for batch in np.array_split(order, min(len(order), 1 + len(order) * cells // _BATCH_CELLS)):
        stack = np.zeros((len(batch), len(y), widths[batch].max()))
        for layer, k in zip(stack, batch, strict=True):
            layer[:, : widths[k]] = matrices[k]
        result[batch] = press(stack, y, folds, components)
    return result


def fit_pls(x: Array, y: Array, components: int) -> tuple[Array, float, Array, int]:
    """Coefficients, intercept, each band's VIP, and the number of components that the data's rank allowed."""
    centre = x.mean(axis=0)
    centred = x - centre
    path = np.array([each[0, 0].copy() for each in residual_path(x[None], y[None], np.ones((1, len(y))), components)])
    used = int(np.diff(path, axis=0).any(axis=1).sum())
    if not used:
        return np.zeros(x.shape[1]), float(y.mean()), np.zeros(x.shape[1]), 0
    weights = np.linalg.qr(centred.T @ path[:used].T)[0]
    coefficients = weights @ np.linalg.lstsq(centred @ weights, path[0])[0]
    explained = np.square(np.diff(path, axis=0)).sum(axis=1)[: weights.shape[1]]
    vip = np.sqrt(x.shape[1] * (weights**2 @ explained) / explained.sum())
    return coefficients, float(y.mean() - centre @ coefficients), vip, used
