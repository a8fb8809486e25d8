"""Which bands of a file's spectra are used: those that the user chose, or all but dead and noisy ends.

At such an end, scans rank at random in neighbouring bands, or the noise is 100 times that of the other bands. No target
is looked at.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from stoker.read.findings import Finding
from stoker.runtime import StokerError
from stoker.runtime.axes import LONGEST_MICRONS, LONGEST_NM, band_steps, is_numbered
from stoker.runtime.parts import Array
from stoker.schema.choices import Choices

_UNIT = r"nm|[µμu]m|cm-1|cm⁻¹"
_RANGE = re.compile(rf"(\d+(?:\.\d+)?)\s*(?:{_UNIT})??(?:\s*(?:-|–|\.\.|:|to)\s*(\d+(?:\.\d+)?))?\s*({_UNIT})?")
_LEAST_SCANS, _MOST_SCANS, _LEAST_BANDS = 8, 200, 16
_SOUND_RUN = 5
_SOUND_CORRELATION, _DEAD_CORRELATION = 0.7, 0.3
_SOUND_NOISE, _DEAD_NOISE = 20.0, 100.0  # In multiples of the spectrum's usual noise.
# The second differences of white noise are √3 times as large as the first; those of a peak are smaller than they.
_WHITE = 1.5


def chosen_bands(axis: Array, choices: Choices) -> Array:
    """A mask of the bands in `choices.bands`, or of all, less those in `choices.exclude_bands`."""
    wanted = _within(axis, choices.bands, "--bands") if choices.bands else np.ones(len(axis), dtype=bool)
    kept = wanted & ~_within(axis, choices.exclude_bands, "--exclude-bands")
    if not kept.any():
        raise StokerError("--exclude-bands leaves no band. Exclude less.")
    return kept


def sound_bands(x: Array) -> Array:
    """A mask of the bands of `x` without the ends that are dead or hold only noise. No target is looked at.

    Scans rank alike in neighbouring bands wherever the detector sees the sample. Where it does not, they rank at
    random, or jump from band to band far more than in the rest of the spectrum. An end that is noisy, and still
    follows the samples, is kept.
    """
    kept = np.ones(x.shape[1], dtype=bool)
    if len(x) < _LEAST_SCANS or x.shape[1] <= _LEAST_BANDS:
        return kept
    sound, dead = _triples(x[:: -(-len(x) // _MOST_SCANS)])
    runs = np.flatnonzero(sliding_window_view(sound, _SOUND_RUN).all(axis=1))
    if len(runs) and (end := runs[-1] + _SOUND_RUN) + 2 - runs[0] >= _LEAST_BANDS:
        kept[: runs[0]] = not _is_dead(dead[: runs[0]])
        kept[end + 2 :] = not _is_dead(dead[end:])
    return kept


def left_out(axis: Array, kept: Array, unit: str) -> Finding:
    """What the user is told when `sound_bands` has `kept` only some."""
    first, last = np.flatnonzero(kept)[[0, -1]]
    ends = [end for end in (axis[:first], axis[last + 1 :]) if len(end)]
    spans = " and ".join(" to ".join(f"{band:g}" for band in np.unique(end[[0, -1]])) + unit for end in ends)
    return Finding(
        f"Dead or noisy bands at the spectra's ends were left out: {spans} ({(~kept).sum()} of {len(kept)} bands). "
        f"To keep them, add --bands {np.floor(axis[0]):g}-{np.ceil(axis[-1]):g}{unit.strip()}."
    )


def _triples(x: Array) -> tuple[Array, Array]:
    """For each three neighbouring bands: whether they measure the samples well, and whether not at all."""
    ranks = pd.DataFrame(x).rank().to_numpy() - (len(x) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    pairs = np.einsum("ij,ij->j", ranks[:, 1:], ranks[:, :-1])
    correlation = np.minimum(pairs[1:], pairs[:-1])
    alike = correlation > _SOUND_CORRELATION
    if not alike.any():
        return alike, ~alike
    with np.errstate(all="ignore"):
        first, second = (np.diff(x, order).std(axis=0) for order in (1, 2))
        noise = np.where(second > _WHITE * (first[1:] + first[:-1]) / 2, second / np.median(second[alike]), 0.0)
    return alike & (noise < _SOUND_NOISE), (correlation < _DEAD_CORRELATION) | (noise > _DEAD_NOISE)


def _is_dead(end: Array) -> bool:
    return bool(end.sum() >= min(_SOUND_RUN, len(end) / 2))


def _within(axis: Array, texts: Sequence[str], option: str) -> Array:
    """A mask of the bands in any of these ranges."""
    inside, unit = np.zeros(len(axis), dtype=bool), "" if is_numbered(axis) else " nm"
    for text in (part.strip() for each in texts for part in re.split("[,;]", each)):
        if (ends := _ends(text, numbered=not unit)) is None:
            raise StokerError(f"{option} {text!r} is no range of bands. Write it like 950-1650 or 4000-9000cm-1.")
        # One number names the nearest band. A range's ends allow for headers that were rounded.
        slack = band_steps(axis) * (0.5 if len(ends) == 1 else 0.05)
        found = (axis >= ends[0] - slack) & (axis <= ends[-1] + slack)
        if not found.any():
            read = " to ".join(f"{end:g}" for end in ends)
            raise StokerError(
                f"{option} {text} ({read}{unit}) holds no band: the spectra run from {axis[0]:g} to {axis[-1]:g}{unit}."
            )
        inside |= found
    return inside


def _ends(text: str, numbered: bool) -> Array | None:
    """A range's one or two ends, ascending and in the axis's own unit; None if `text` is no range."""
    if not (match := _RANGE.fullmatch(text.lower())):
        return None
    ends = np.unique([float(number) for number in match.groups()[:2] if number])
    unit = match[3] or ("cm-1" if ends[0] > LONGEST_NM else "µm" if ends[-1] < LONGEST_MICRONS else "nm")
    if numbered or unit == "nm":
        return ends
    return 1e7 / np.maximum(ends[::-1], 1.0) if unit.startswith("cm") else ends * 1000
