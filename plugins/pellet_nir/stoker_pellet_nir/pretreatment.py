"""Chains of pretreatments, written like "snv+d1:11", and the runtime steps that they stand for.

An `axis` holds the bands' wavelengths. Without one, the bands are evenly spaced.
"""

import re
from functools import lru_cache
from math import factorial

import numpy as np

from stoker.runtime import Array, StokerError
from stoker.runtime.pretreatments import Absorbance, Filter, NormalVariate, ScatterCorrection
from stoker.runtime.steps import Project, Select, Step

from .corrections import Detrend, ExtendedScatterCorrection, SplitFilter, UnitArea, UnitLength, polynomials
from .parameters import usual_window

_DERIVATIVES = {"smooth": 0, "d1": 1, "d2": 2, "gap1": 1, "gap2": 2}
_UNFITTED = {"absorbance": Absorbance(), "snv": NormalVariate(), "area": UnitArea()}
_ODD = r"\d*[13579]"
_LINK = re.compile(
    rf"raw|absorbance|snv|msc|emsc|detrend|norm|area|(?:smooth|d1|d2)(?::(?!0*1$){_ODD})?"
    rf"|gap[12](?::(?!0*1(?::|$)){_ODD}(?::{_ODD})?)?"
)
_HOLE_STEPS = 1.5
_ROUNDED_STEP = 2.0  # Headers in whole nm can be 1 and 2 apart with no band between them.


def pretreat(chain: str, x: Array, axis: Array | None = None) -> tuple[list[Step], Array]:
    """The chain's steps, fitted on these spectra, and the spectra after them."""
    axis, steps = _axis(axis, x.shape[1]), []
    for link in _links(chain, unbroken_runs(axis)):
        steps.append(_fitted(link, x, axis))
        x = steps[-1].apply(x)
    return steps, x


def pretreat_some(chain: str, x: Array, columns: Array, axis: Array | None = None) -> tuple[list[Step], Array]:
    """`pretreat` for a sensor that gives only these columns' `bands_read`: SNV and MSC see no others."""
    axis = _axis(axis, x.shape[1])
    links = _links(chain, unbroken_runs(axis))
    needed = [np.zeros(x.shape[1], dtype=bool)]
    needed[0][columns] = True
    for link in reversed(links):
        needed.insert(0, _bands_needed(link, needed[0]))
    steps: list[Step] = [Select(np.flatnonzero(needed[0]))]
    x = steps[0].apply(x)
    for link, before, after in zip(links, needed, needed[1:], strict=False):
        outputs = np.arange(len(after))[:, None] == np.flatnonzero(after)
        step = _fitted(link, x, axis[before])
        steps.append(Project(step.fold(outputs)[before]) if isinstance(step, Filter) else step)
        x = steps[-1].apply(x)
    return steps, x


def bands_read(chain: str, kept: Array, axis: Array | None = None) -> Array:
    """The bands that the chain's filters need to give the `kept` ones; both are masks, bands first."""
    for link in reversed(_links(chain, unbroken_runs(_axis(axis, len(kept))))):
        kept = _bands_needed(link, kept)
    return kept


def unbroken_runs(axis: Array) -> tuple[int, ...]:
    """The number of bands in each stretch between the axis's holes."""
    return _unbroken_runs(np.asarray(axis, dtype=float).tobytes())


@lru_cache(maxsize=64)
def savitzky_golay(window: int, derivative: int) -> Filter:
    """A derivative, per band, of the parabola through each window; the ends use the first and last windows."""
    powers = np.vander(np.arange(window) - window // 2, 3, increasing=True).astype(float)
    factors = [factorial(k) / factorial(k - derivative) for k in range(derivative, 3)]
    return Filter((powers[:, : 3 - derivative] * factors) @ np.linalg.pinv(powers)[derivative:])


def gap_segment(gap: int, segment: int, derivative: int) -> Filter:
    """Norris's derivative: differences of means of `segment` bands, over `gap` bands. The ends repeat a value."""
    differences = np.zeros(gap)
    differences[[0, gap // 2, -1]] = (-1, 0, 1) if derivative == 1 else (1, -2, 1)
    weights = np.convolve(differences / gap, np.full(segment, 1 / segment))
    return Filter(np.tile(weights, (len(weights), 1)))


def _axis(axis: Array | None, bands: int) -> Array:
    return np.arange(bands, dtype=float) if axis is None else axis


@lru_cache(maxsize=16)
def _unbroken_runs(axis: bytes) -> tuple[int, ...]:
    from scipy.ndimage import median_filter  # Every report imports this module.

    gaps = np.diff(np.frombuffer(axis))
    holes = np.flatnonzero(gaps > np.maximum(_HOLE_STEPS * median_filter(gaps, 7, mode="mirror"), _ROUNDED_STEP))
    return tuple(np.diff([0, *(holes + 1), len(gaps) + 1]).tolist())


@lru_cache(maxsize=256)
def _links(chain: str, runs: tuple[int, ...]) -> tuple[Filter | str, ...]:
    links: list[Filter | str] = []
    for link in str(chain).lower().replace(" ", "").split("+"):
        if not _LINK.fullmatch(link):
            raise StokerError(
                f"There is no pretreatment {link!r}. Join any of raw, absorbance, snv, msc, emsc, detrend, norm, area, "
                "smooth, d1, d2, gap1 and gap2 with +. The last five take an odd window from 3, as in snv+d1:11, and "
                "the last two an odd segment after it, as in gap1:9:5."
            )
        if link.partition(":")[0] in _DERIVATIVES:
            links.append(_filter(link, runs))
        elif link != "raw":
            links.append(link)
    return tuple(links)


def _filter(link: str, runs: tuple[int, ...]) -> Filter:
    name, *given = link.split(":")
    bands, derivative = sum(runs), _DERIVATIVES[name]
    window = int(given[0]) if given else min(usual_window(bands), max(bands - 1 + bands % 2, 3))
    segment = 1 if not name.startswith("gap") else int(given[1]) if len(given) > 1 else window // 2 | 1
    if (span := window + segment - 1) > bands:
        raise StokerError(f"{link} needs at least {span} bands, and the spectra have {bands}.")
    whole = gap_segment(window, segment, derivative) if name.startswith("gap") else savitzky_golay(window, derivative)
    if len(runs) == 1:
        return whole
    pieces = [whole if run >= span else _shortened(run, derivative) for run in runs]
    return SplitFilter(whole.weights, pieces, np.cumsum([0, *runs]).tolist())


def _shortened(bands: int, derivative: int) -> Filter:
    """For a stretch that is shorter than the window. One or two bands have no derivative."""
    if bands < 3:
        return Filter(np.full((1, 1), float(derivative == 0)))
    return savitzky_golay(bands - 1 + bands % 2, derivative)


def _fitted(link: Filter | str, x: Array, axis: Array) -> Step:
    match link:
        case Filter():
            return link
        case "msc":
            return ScatterCorrection(x.mean(axis=0))
        case "emsc":
            return ExtendedScatterCorrection.of(x.mean(axis=0), axis)
        case "detrend":
            return Detrend(polynomials(axis))
        case "norm":
            return UnitLength(len(axis))
    return _UNFITTED[link]


def _bands_needed(link: Filter | str, kept: Array) -> Array:
    if not isinstance(link, Filter):
        return kept
    reach = Filter(np.ones(link.weights.shape))
    if isinstance(link, SplitFilter):
        reach = SplitFilter(reach.weights, [Filter(np.ones(each.weights.shape)) for each in link.pieces], link.edges)
    return reach.fold(kept) > 0
