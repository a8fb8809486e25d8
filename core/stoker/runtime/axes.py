"""Wavelength axes: reading one from headers, and resampling spectra to another.

A band's header may be `939.5`, `939,5`, `X939.5`, `900 nm`, `1.2 µm` or `4000 cm-1`. With no unit, numbers under 30 are
µm, and an axis that passes 3,400 is in cm⁻¹. Sixteen or more bands that count from 0 or 1 keep their numbers. Bands
under several prefixes, such as `VIS_700` and `NIR_702`, make one axis if they do not overlap.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from .cells import read_cell
from .errors import StokerError
from .parts import Array

_Bands = dict[int, re.Match[str]]
"""Headers by position, each parted into prefix, number and suffix."""

_UNITS = {
    "nm": r"nm|nanomet(?:er|re)s?",
    "µm": r"[µμu]m|microns?|micromet(?:er|re)s?",
    "cm-1": r"cm[\^._ ]?[-−⁻]?[1¹]|1?/cm|wave ?numbers?",
}
_SIGNAL_WORDS = r"abs(?:orbance)?|au|refl(?:ectance)?|%?r|%"
_BAND = re.compile(
    r"(?P<prefix>(?:.*?[^\d.,]\.?)??)(?P<number>\d+(?:,\d{3}(?=\.\d)|\.\d{3}(?=,\d))?(?:[.,_]\d+)?(?:e[-+]?\d+)?)"
    rf"(?P<suffix>(?:[\s._/()\[\]]*(?:{'|'.join(_UNITS.values())}|{_SIGNAL_WORDS})){{0,2}}[\s.)\]]*)"
)
_AXIS_WORDS = rf"wavelengths?|lambda|λ|wl|wn|{'|'.join(_UNITS.values())}"
_BAND_PREFIX = re.compile(rf"[\W_]*(?:(?:[xabvw]|band|nir|vis|swir|{_AXIS_WORDS}|{_SIGNAL_WORDS})[\W_]*){{0,2}}")
_AXIS_TITLE = re.compile(rf"(?:(?:sample|name|id)s? ?[/\\] ?)?(?:(?:{_AXIS_WORDS}|in)[\W_]*){{1,3}}")
_SPACED_THOUSANDS = re.compile(r"(\D*)(\d\d?)[\s'’](\d{3}(?!\d).*)")
_ANY_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_LONGEST_HEADER = 120
_SHORTEST_NM, LONGEST_NM, LONGEST_MICRONS = 150.0, 3400.0, 30.0
_ROUNDING_NM = 0.051
_LEAST_CHANNELS = 16
_LEAST_RUN = 8
_MOST_PREFIXES = 20


def parse_axis(headers: Iterable[Any]) -> tuple[Array, Array] | None:
    """Find the bands among a table's headers.

    Bands are the largest set of headers that differ only in a number, such as `939.5`, `X939.5` or `900 nm`,
    with any set under another prefix that continues its axis. With no unit stated, in a band's header or in a title
    before the first, numbers under 30 are µm and an axis that passes 3,400 is in cm⁻¹. Failing all
    that, 16 or more channel numbers (1, 2, 3...) are their own axis: see `is_numbered`.

    Returns:
        The bands' positions in `headers` and their wavelengths in nm, ascending and read-only; None for no bands.

    Raises:
        StokerError: Two headers name the same band.
    """
    return _parse_axis(tuple(headers))


def parse_channels(headers: Iterable[Any]) -> tuple[Array, Array] | None:
    """`parse_axis` for `headers` that are known to be channel numbers, however few they are."""
    return _parse_axis(tuple(headers), numbered=True)


def unused_bands(headers: Iterable[Any]) -> list[int]:
    """The positions of the `headers` that look like bands, and that `parse_axis` does not take."""
    headers = tuple(headers)
    found = _parse_axis(headers)
    used = set(found[0].tolist()) if found else set()
    by_shape: dict[str, list[int]] = {}
    texts = _texts(headers)
    for position, text in enumerate(texts):
        by_shape.setdefault(_ANY_NUMBER.sub("0", text), []).append(position)
    unused = []
    for shape, positions in by_shape.items():
        numbers = [number for position in positions for number in _ANY_NUMBER.findall(texts[position])]
        large = sum(len(number) > 2 for number in numbers)
        bare = re.fullmatch(rf"x?0(?:[\W_]*(?:{'|'.join(_UNITS.values())})[\W_]*)?(?: #0)?", shape)
        named = _BAND_PREFIX.fullmatch(shape.removesuffix("0")) and (large or len(positions) >= _LEAST_CHANNELS)
        if bare or named or large >= _LEAST_RUN or used.intersection(positions):
            unused += [position for position in positions if position not in used]
    return sorted(unused)


def stated_unit(text: str) -> str:
    """The unit of wavelength that `text` names: "nm", "µm", "cm-1", or empty for none."""
    text = text.lower()
    return next((name for name, forms in _UNITS.items() if re.search(rf"(?<![a-z])(?:{forms})(?![a-z])", text)), "")


def title_unit(text: str) -> str:
    """`stated_unit` if `text` is the title of an axis, such as `Wavelength (nm)`; otherwise empty."""
    return stated_unit(text) if len(text) <= _LONGEST_HEADER and _AXIS_TITLE.fullmatch(text.strip().lower()) else ""


def is_numbered(axis: Array) -> bool:
    """Whether an axis from `parse_axis` holds channel numbers rather than wavelengths."""
    return bool(axis[0] < _SHORTEST_NM)


@lru_cache(maxsize=16)
def _parse_axis(headers: tuple[Any, ...], numbered: bool = False) -> tuple[Array, Array] | None:
    texts = _texts(headers)
    by_prefix: dict[str, _Bands] = {}
    for position, text in enumerate(texts):
        if match := _BAND.fullmatch(text):
            by_prefix.setdefault(match["prefix"], {})[position] = match
    titles = {position + 1: title_unit(text) for position, text in enumerate(texts)}

    def wavelengths(bands: _Bands) -> Array:
        return _wavelengths(bands, titles.get(min(bands), ""))

    candidates = []
    for read in [_numbers] if numbered else [wavelengths, _channels]:
        axes = [(bands, read(bands), read) for bands in by_prefix.values()]
        candidates += [candidate for candidate in axes if np.isfinite(candidate[1]).any()]
        if any(np.isfinite(axis).sum() > 1 for _, axis, _ in candidates):
            break  # A lone number, as in "batch 2024", does not outweigh numbered bands.
    if not candidates:
        return None
    bands, axis, read = max(candidates, key=lambda candidate: np.isfinite(candidate[1]).sum())
    if read is wavelengths:
        bands = _with_other_prefixes(bands, by_prefix, wavelengths)
        axis = wavelengths(bands)
    positions = np.array(list(bands))
    order = np.argsort(axis, kind="stable")[: np.isfinite(axis).sum()]
    positions, axis = positions[order], axis[order]
    for twin in np.flatnonzero(np.diff(axis) == 0)[:1]:
        first, second = (str(headers[position]) for position in positions[twin : twin + 2])
        raise StokerError(f"The columns {first!r} and {second!r} name the same band. Keep one of them.")
    positions.flags.writeable = axis.flags.writeable = False
    return positions, axis


def _texts(headers: tuple[Any, ...]) -> list[str]:
    """In lower case, and with `1 000` as `1000`. In `scan 1 900` the space is no thousands separator."""
    texts = [text if len(text := str(header).strip().lower()) <= _LONGEST_HEADER else "" for header in headers]
    spaced = {position: match for position, text in enumerate(texts) if (match := _SPACED_THOUSANDS.fullmatch(text))}
    proven = {match[1] for match in spaced.values() if match[3].startswith("0")}
    for position, match in spaced.items():
        if match[1] in proven or _BAND_PREFIX.fullmatch(match[1]):
            texts[position] = "".join(match.groups())
    return texts


def _with_other_prefixes(bands: _Bands, by_prefix: dict[str, _Bands], read: Callable[[_Bands], Array]) -> _Bands:
    """`bands` and the sets that continue them, as `X1002` continues `1000`, and a second detector's the first's."""
    own = next(iter(bands.values()))["prefix"]
    others = [
        prefix
        for prefix, found in by_prefix.items()
        if prefix != own
        and (len(found) >= _LEAST_RUN or _BAND_PREFIX.fullmatch(prefix))
        and {_signal_initial(prefix), _signal_initial(own)} != {"a", "r"}
    ]
    waiting = sorted(others, key=lambda prefix: -len(by_prefix[prefix]))[:_MOST_PREFIXES]
    for prefix in waiting * 2:  # One set may bridge the way to another.
        more = by_prefix[prefix]
        if next(iter(more)) in bands or not np.isfinite(read(more)).any():
            continue
        old, new = (np.sort(part[np.isfinite(part)]) for part in np.split(read(bands | more), [len(bands)]))
        if len(old) < 2 or not len(new):
            continue
        step, gaps = np.median(np.diff(old)), np.diff(np.sort([*old, *new]))
        apart = np.abs(new[:, None] - old[np.clip(np.searchsorted(old, new)[:, None] - [0, 1], 0, len(old) - 1)]).min(1)
        beyond = ((new < old[0]) | (new > old[-1])).all()
        if len(new) >= _LEAST_RUN:
            fits = 0.1 < np.median(np.diff(new)) / max(step, 1e-9) < 10 and (beyond or _BAND_PREFIX.fullmatch(prefix))
        else:
            fits = apart.max() <= _LEAST_RUN * step
        if fits and apart.min() > np.median(gaps) / 4 and apart.min() > _ROUNDING_NM:
            bands = bands | more
    return bands


def _signal_initial(prefix: str) -> str:
    found = re.search(r"(?<![a-z])(?:a|abs(?:orbance)?|r|refl(?:ectance)?)(?![a-z])", prefix)
    return found[0][0] if found else ""


def _numbers(bands: _Bands) -> Array:
    return np.array([_readings(match["number"])[0] for match in bands.values()])


def _channels(bands: _Bands) -> Array:
    """The numbers if they count from 0 or 1, and otherwise NaN."""
    values = _numbers(bands)
    return values if len(values) >= _LEAST_CHANNELS and _counts(values) else np.full(len(values), np.nan)


def _counts(values: Array) -> bool:
    """Whether these are whole numbers from 0 or 1, most of them consecutive."""
    ordered = np.sort(values)
    begins = len(values) > 1 and ordered[0] <= 1 and ordered[1] < _SHORTEST_NM
    return bool(begins and not (values % 1).any() and np.median(np.diff(ordered)) == 1)


def _wavelengths(bands: _Bands, title: str) -> Array:
    """In nm; NaN for a number that cannot be a wavelength. A band that states no unit has the others'."""
    words = [f"{match['prefix']} {match['suffix']}" for match in bands.values()]
    stated = {text: stated_unit(text) for text in set(words)}
    unit = next(filter(None, map(stated.get, words)), title)
    units = np.array([stated[text] or unit for text in words])
    readings = np.array([_readings(match["number"]) for match in bands.values()])
    # "1,100" is 1100. So is "1.100", unless nothing speaks against µm. "939.500" is too large for that.
    commas = np.array(["," in match["number"] for match in bands.values()])
    not_microns = bool(unit) or _more_than_a_stray(readings[:, 0] >= _SHORTEST_NM)
    grouped = (units != "µm") & (readings[:, 1] < 1e5) & (commas | not_microns)
    values = np.where(grouped, readings[:, 1], readings[:, 0])
    if not unit:
        small = values < LONGEST_MICRONS
        if _counts(values):
            return np.full(len(values), np.nan)
        if (values[small] % 1).any() and small.mean() >= 0.1:
            units = np.where(small, "µm", "nm")
        elif _more_than_a_stray(values > LONGEST_NM):
            units = np.full(len(values), "cm-1")
    inverse = 1e7 / np.where(values < _SHORTEST_NM, np.nan, values)
    values = np.where(units == "µm", values * 1000, np.where(units == "cm-1", inverse, values))
    return np.where((values >= _SHORTEST_NM) & (values < 1e5), values, np.nan).round(6)


def _more_than_a_stray(marked: Array) -> bool:
    """One stray number, such as a year, does not change the unit of a long axis."""
    return bool(marked.sum() > min(1, len(marked) // 10))


def _readings(text: str) -> tuple[float, float]:
    """A band's number with its last mark as the decimal one, and as a thousands separator where it can be one."""
    _, point, comma, _ = read_cell(text.replace("_", "."))
    return float(np.fmin(point, comma)), float(np.fmax(point, comma))


def band_steps(axis: Array) -> Array:
    """The distance from each band of `axis` to its nearer neighbour."""
    gaps = np.diff(axis, prepend=-np.inf, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:]) if len(axis) > 1 else np.ones(1)


class Resampling:
    """Resamples spectra from one ascending axis to another.

    A band that the source has, to within rounding, is copied. Any other is interpolated by the cubic through
    its four neighbours (a straight line would flatten peaks), or by a line where the source ends or has a hole.

    Args:
        source: The axis that the spectra have.
        target: The axis that is wanted.
        steps: The band spacing of the target's instrument.
        unit: What follows a band's number in messages.

    Raises:
        StokerError: The source does not cover the target, or its bands are too far apart.
    """

    def __init__(self, source: Array, target: Array, steps: Array, unit: str = " nm") -> None:
        self.source_bands = len(source)
        above = np.searchsorted(source, target).clip(min(1, len(source) - 1), len(source) - 1)
        below = np.maximum(above - 1, 0)
        nearest = np.where(target - source[below] <= source[above] - target, below, above)
        distance = np.abs(source[nearest] - target)
        self.interpolated = distance > np.minimum(_ROUNDING_NM, steps / 4)
        """Which of the target's bands the source lacks."""
        self.columns = np.repeat(nearest[:, None], 4, axis=1)
        self.weights = np.tile([1.0, 0.0, 0.0, 0.0], (len(target), 1))

        widest = np.maximum(2.5 * steps, 5.0)
        inside = (target > source[0]) & (target < source[-1])
        bridged = (source[above] - source[below] <= widest) & (above > below)
        close = distance <= np.where(bridged, 0.75, 0.25) * steps
        lacking = self.interpolated & ~(close | (bridged & inside))
        if lacking.any():
            raise StokerError(_coverage_message(source, target, lacking, inside, unit))
        for band in np.flatnonzero(self.interpolated & bridged):
            around = np.arange(max(below[band] - 1, 0), min(above[band] + 2, len(source)))
            gaps = np.diff(source[around])
            if len(around) < 4 or gaps.max() > 3 * gaps.min():
                around = np.array([below[band], above[band]])
            self.columns[band, : len(around)] = around
            self.weights[band, : len(around)] = _lagrange_weights(source[around], target[band])

    def apply(self, x: Array) -> Array:
        """Resample `x` from (rows, source bands) to (rows, target bands)."""
        if not self.interpolated.any():
            return x[:, self.columns[:, 0]]
        return np.einsum("rbk,bk->rb", x[:, self.columns], self.weights)

    def matrix(self) -> Array:
        """(source bands, target bands), such that `x @ matrix` is `apply(x)`."""
        matrix = np.zeros((self.source_bands, len(self.columns)))
        np.add.at(matrix, (self.columns, np.arange(len(self.columns))[:, None]), self.weights)
        return matrix


def _lagrange_weights(points: Array, at: float) -> Array:
    others = ~np.eye(len(points), dtype=bool)
    return np.prod((at - points) / np.where(others, points[:, None] - points, 1.0), axis=1, where=others)


def _coverage_message(source: Array, target: Array, lacking: Array, inside: Array, unit: str) -> str:
    have, need = (f"{len(axis)} bands from {axis[0]:g} to {axis[-1]:g}{unit}" for axis in (source, target))
    missing = ", ".join(f"{band:g}" for band in target[lacking][:4])
    more = f" and {lacking.sum() - 4} more" if lacking.sum() > 4 else ""
    cause = "are too far apart to give" if inside[lacking].all() else "do not cover"
    return (
        f"The spectra have {have}, which {cause} the model's {need}: nothing is near {missing}{unit}{more}. "
        "Measure those bands, or train a model on this instrument's."
    )
