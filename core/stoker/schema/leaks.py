"""Finding the columns that would give a target away."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from stoker.read import Table
from stoker.read.findings import quoted
from stoker.runtime.headers import key_of, readings
from stoker.runtime.parts import Array
from stoker.schema.feed_or_product import PRODUCT_WORDS
from stoker.schema.labels import ignoring
from stoker.schema.measures import Measure
from stoker.schema.remarks import Remarks

_FORM = "(?:log10|log|ln|sqrt|pred(?:icted)?|calc(?:ulated)?|est(?:imated)?|mean|avg|sd|std|err(?:or)?|low|high|class)"
_PROBED_ROWS, _LEAST_ROWS, _NEAREST_COLUMNS, _LONGEST_SUM = 32, 10, 20, 8
_EXACT = 0.01
"""How much of a target's spread an identity may leave unexplained; rounding leaves less, and measurement more."""
_MOST_ROWS, _LEAST_LEVELS, _RANKED_ALIKE, _MOST_SLIPS = 200, 8, 0.7, 0.06
_CURVES: dict[str, Callable[[Array], Array]] = {
    "": np.positive,
    "the logarithm of": np.log,
    "the square root of": np.sqrt,
    "the square of": np.square,
    "the inverse of": np.reciprocal,
}


def leaking(table: Table, numbers: Mapping[str, Array], targets: Sequence[str], remarks: Remarks) -> dict[str, str]:
    """By header, why a column must not be an input. `numbers` has the targets and the candidates, in file order."""
    candidates = [header for header in numbers if header not in targets]
    found = _outputs(table, list(numbers), targets)
    for target in targets:
        own = re.escape(readings(target)[0].key)
        named = re.compile(rf"{_FORM}?{own}{_FORM}?")
        forms = [header for header in candidates if named.fullmatch(readings(header)[0].key)]
        found |= dict.fromkeys(forms, f"another form of the target {target!r}")
    for target in targets:
        live = {h: v for h, v in numbers.items() if h not in found or h in targets}
        while identity := _identity(live, target, set(candidates)):
            headers, is_whole = identity
            others = [h for h in headers if h not in targets]
            # Tables put what is worked out to the right of what it is worked out from.
            derived = others if is_whole or len(headers) == 2 else [h for h in headers[-1:] if h in others]
            is_last = len(derived) == len([h for h in candidates if h not in found])
            if len(headers) == 2 and is_last:
                break  # It stays, and `check_leaks` names it.
            if len(headers) == 2:
                remarks.warn(f"{others[0]!r} follows the target {target!r} exactly, so it is no input.")
            if not derived or is_last:
                sources = quoted(h for h in headers if h != target)
                remedy = f"If one of them was worked out from it, the scores mean nothing: add {ignoring(others[-1])}."
                remarks.warn(f"{target!r} can be worked out exactly from {sources}. {remedy}")
                break
            how = "sums to a whole with" if is_whole else "worked out from"
            found |= dict.fromkeys(derived, f"{how} the target {target!r}")
            live = {h: v for h, v in live.items() if h not in derived}
    return found


def check_leaks(targets: Sequence[Measure], inputs: Sequence[Measure], remarks: Remarks) -> None:
    """Name each input that is a simple function of a target, to within the rounding of their digits."""
    for target, measure in product(targets, (each for each in inputs if each.column.categories is None)):
        if how := _function(target.values, measure.values):
            fault = f"{measure.called} is {how} the target {target.called}, to within rounding."
            remedy = f"If it was worked out from it, the scores mean nothing: add {ignoring(measure.column.header)}."
            remarks.warn(f"{fault} {remedy}")


def _function(target: Array, values: Array) -> str:
    """How `values` follow from `target`; empty if each simple function misses them by more than rounding."""
    rows = np.flatnonzero(np.isfinite(target) & np.isfinite(values))
    target, values = (each[rows[:: 1 + len(rows) // _MOST_ROWS]] for each in (target, values))
    if len(rows) < _LEAST_ROWS or min(len(np.unique(values)), len(np.unique(target))) < _LEAST_LEVELS:
        return ""
    if abs(np.corrcoef(target.argsort().argsort(), values.argsort().argsort())[0, 1]) < _RANKED_ALIKE:
        return ""
    step, half = _steps(values.tobytes()), _steps(target.tobytes()) / 2
    for name, curve in _CURVES.items():
        with np.errstate(all="ignore"):
            shape, slack = curve(target), np.abs(curve(target + half) - curve(target))
        if (usable := np.isfinite(shape) & np.isfinite(slack)).mean() < 0.9:
            continue
        for has_constant in (False, True):
            if slope := _slope(shape[usable], slack[usable], values[usable], step[usable], has_constant=has_constant):
                return (f"a straight line in {name}" if has_constant else f"{slope:.3g} × {name}").strip()
    return ""


def _slope(shape: Array, slack: Array, values: Array, step: Array, *, has_constant: bool) -> float:
    """The slope of a line in `shape` that gives the `values` when rounded to `step`; 0 if there is none.

    `slack` is how far the target's own rounding moves `shape`.
    """
    slope, miss = _fit(shape, values, has_constant)
    spread, reach = _quantile(values, 0.9) - _quantile(values, 0.1), step / 2 + abs(slope) * slack
    if _quantile(miss, 0.9) <= _EXACT / 10 * spread:
        return slope
    kept = (miss <= 4 * reach) & (shape != 0)
    if kept.mean() < 1 - _MOST_SLIPS or np.median(reach) > spread / (100 if has_constant else 10):
        return 0.0
    # Rounding spreads evenly over a step. A setting that a target follows closely misses by less.
    if np.mean(miss[kept] / step[kept]) < 0.17:
        return 0.0
    # Each row allows a range of slopes, or of constants, and one must suit all. Both free would fit chance too easily.
    if has_constant:
        slope = float(f"{slope:.1e}")
        middle, half = (values - slope * shape)[kept], reach[kept]
    else:
        middle, half = values[kept] / shape[kept], reach[kept] / np.abs(shape[kept])
    return slope * bool((middle - 1.01 * half).max() <= (middle + 1.01 * half).min())


def _fit(shape: Array, values: Array, has_constant: bool) -> tuple[float, Array]:
    """The slope by least squares, without the gross slips, and each value's distance from the fit."""
    kept = np.ones(len(values))
    for _ in range(4):
        x, y = (each - each @ kept / kept.sum() if has_constant else each for each in (shape, values))
        slope = (kept * x) @ y / ((kept * x) @ x or np.inf)
        miss, before = np.abs(y - slope * x), kept
        if ((kept := 1.0 * (miss <= 4 * _quantile(miss, 0.5))) == before).all():
            break
    return float(slope), miss


def _quantile(values: Array, share: float) -> float:
    """As `np.quantile`, which takes ten times as long on so few values."""
    below, part = divmod(share * (len(values) - 1), 1)
    low, high = np.sort(values)[int(below) : int(below) + 2]
    return float(low + part * (high - low))


@lru_cache(maxsize=64)  # A column meets each target in turn.
def _steps(floats: bytes) -> Array:
    """What each value was rounded to: the column's last decimal place, or its last significant figure."""
    written = [Decimal(f"{value:.10g}").normalize() for value in np.frombuffer(floats).tolist()]
    # A few cells typed with more digits do not count.
    figures = np.quantile([len(each.as_tuple().digits) for each in written], 0.9, method="lower")
    last = np.quantile([int(each.as_tuple().exponent) for each in written if each], 0.1, method="higher")
    return 10.0 ** np.array([max(last, each.adjusted() + 1 - figures) for each in written])


def _outputs(table: Table, headers: Sequence[str], targets: Sequence[str]) -> dict[str, str]:
    """The product's columns, where the table tells them from the feedstock's, and those that stand among them."""

    def is_product(header: str) -> bool:
        return bool(PRODUCT_WORDS.search(" ".join(table.headings.get(header, (header,)))))

    keys = {readings(header)[0].key for header in headers}
    products = [header for header in headers if is_product(header)]
    bare = (key_of(PRODUCT_WORDS.sub("", readings(h)[0].name)) for h in products if PRODUCT_WORDS.search(h))
    twinned = not keys.isdisjoint(bare)
    if set(products) <= set(targets) or not (twinned or any(map(is_product, targets))):
        return {}
    first = min(map(headers.index, products))
    outputs = headers[first:] if first > 1 and not set(targets) & set(headers[:1]) else products
    if set(headers) <= {*outputs, *targets}:
        return {}
    return {h: "among the product's columns, so measured after the run" for h in outputs if h not in targets}


def _identity(numbers: Mapping[str, Array], target: str, candidates: set[str]) -> tuple[list[str], bool] | None:
    """The headers, in file order, of a sum or product that ties the target to a candidate; and if it is 100%."""
    headers = list(numbers)
    rows = np.flatnonzero(np.isfinite(numbers[target]))
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, _PROBED_ROWS).astype(int))] if len(rows) else rows
    x, t = np.array([numbers[header][rows] for header in headers]), headers.index(target)
    varied = (np.isfinite(x).sum(axis=1) >= _LEAST_ROWS) & np.less(*_ends(x, np.isfinite(x)))
    usable = [j for j in np.flatnonzero(varied).tolist() if j != t]
    if len(rows) < _LEAST_ROWS or not usable:
        return None
    with np.errstate(all="ignore"):
        logs = np.where(x > 0, np.log(x), np.nan)
    open_to = np.array([header in candidates for header in headers])

    misses = np.min([_off_line(a[t], b) for a, b in ((x, x), (logs, x), (logs, logs))], axis=0)
    for j in (j for j in usable if open_to[j]):
        if misses[j] < _EXACT / 10 or (misses[j] < _EXACT / 3 and _function(x[t], x[j])):
            return [headers[each] for each in sorted((t, j))], False
    near = sorted(usable, key=lambda j: abs(j - t))[:_NEAREST_COLUMNS]
    for size in range(2, _LONGEST_SUM):
        runs = ([j for j in range(start, start + size + 1) if j != t] for start in range(max(t - size, 0), t + 1))
        found = combinations(near, size) if size <= 3 else (run for run in runs if set(run) <= set(usable))
        sets = np.array(list(found), dtype=int).reshape(-1, size)
        sets = sets[open_to[sets].any(axis=1)]
        signs = np.array(list(product((1, -1), repeat=size)) if size <= 3 else [(1,) * size, (1,) * (size - 1) + (-1,)])
        for values in (x, logs)[: 1 + (size <= 3)]:
            sums = values[t] + np.einsum("sk,ckr->csr", signs, values[sets])
            for c, s in np.argwhere(_scatter(sums) <= _EXACT * _scatter(values[t]) - 1e-300)[:1]:
                total = np.nanmedian(sums[c, s])
                is_whole = values is x and signs[s].min() > 0 and min(abs(total - 100), 100 * abs(total - 1)) < 1
                return [headers[j] for j in sorted((t, *sets[c]))], bool(is_whole)
    return None


def _off_line(a: Array, b: Array) -> Array:
    """For each row of `b`, the share of its spread that a straight line in `a` leaves."""
    a = np.broadcast_to(a, b.shape)
    both = np.isfinite(a) & np.isfinite(b)
    levels = 1 + (np.diff(np.sort(np.where(both, b, np.nan))) > 0).sum(axis=1)
    # A code such as -999 in both would make any two columns look straight.
    low, high = _ends(a, both)
    inner = both & (a > low[:, None]) & (a < high[:, None])
    telling = (levels >= _LEAST_ROWS // 2) & np.less(*_ends(a, inner)) & np.less(*_ends(b, inner))
    left = []
    with np.errstate(all="ignore"):
        for cells in (both, inner):
            means = (each.sum(axis=1, where=cells, keepdims=True) / cells.sum(axis=1, keepdims=True) for each in (a, b))
            u, v = (np.where(cells, each - mean, 0.0) for each, mean in zip((a, b), means, strict=True))
            left.append(np.abs(1 - np.vecdot(u, v) ** 2 / (np.vecdot(u, u) * np.vecdot(v, v))) ** 0.5)
    return np.where(telling, np.maximum(*left), np.inf)


def _ends(values: Array, cells: Array) -> tuple[Array, Array]:
    """The least and the greatest of each row's `cells`."""
    return values.min(axis=1, where=cells, initial=np.inf), values.max(axis=1, where=cells, initial=-np.inf)


def _scatter(values: Array) -> Array:
    """Along the last axis, the range of the middle 70% of what is given, so that a few slips hide nothing."""
    ordered, count = np.sort(values, axis=-1), np.isfinite(values).sum(axis=-1, keepdims=True)
    trimmed = (0.15 * count).astype(int)
    low, high = (np.take_along_axis(ordered, at, axis=-1) for at in (trimmed, count - 1 - trimmed))
    return np.where(count >= _LEAST_ROWS, high - low, np.nan)[..., 0]
