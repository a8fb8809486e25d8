"""Segmentation of pellets from background, by a threshold on the first principal component.

Otsu's method sets the threshold, on 16 well-lit bands. The background is the darker class, unless the brighter one
holds most of the border and is flatter or of another shape. `map` goes first by which class resembles the training
spectra. The background is then split again, to find dark pellets beside bright ones; a second material of another
shape, such as a holder, stays background.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stoker.runtime import Array, StokerError

from .settings import Settings

_BINS = 256
_LEAST_CONTRAST = 0.02


@dataclass(frozen=True)
class Background:
    """A pixel is a pellet's where its reflectance in the clear bands, times `weights`, exceeds `level`."""

    weights: Array
    level: float
    notes: tuple[str, ...] = ()

    @classmethod
    def fixed(cls, bands: int, threshold: float, bright: bool = False) -> Self:
        """A threshold on the mean reflectance."""
        sign = -1.0 if bright else 1.0
        return cls(np.full(bands, sign / bands), sign * threshold)


def find_background(survey: Array, settings: Settings, known: Array | None = None) -> Background:
    """From some lines of a scene, (clear bands, lines, pixels), which include its first and last.

    `known` holds a model's training spectra on those bands, with NaN for bands that it lacks.
    """
    bands = len(survey)
    if settings.background == "none":
        return Background.fixed(bands, -np.inf)
    if settings.threshold is not None:
        high = survey.mean(axis=0) > settings.threshold
        both_sides = 0 < high.mean() < 1
        bright = _high_is_background(survey, high, settings, known) if both_sides else is_bright(settings, known)
        return Background.fixed(bands, settings.threshold, bright)

    weights = _first_component(survey.reshape(bands, -1))
    scores = np.tensordot(weights, survey, 1)
    level = otsu(scores)
    if not _distinct(scores, level):
        whole, dimmest = _mean(survey, np.ones(scores.shape, dtype=bool)), np.quantile(survey.mean(axis=0), 0.01)
        brightest = np.inf if known is None else np.nanmean(known, axis=1).max()
        if dimmest > brightest and not _is_sample(whole, known):  # An empty bright belt.
            return Background.fixed(bands, (dimmest + brightest) / 2, bright=True)
        return _without_contrast(whole, known)
    notes = []
    if _high_is_background(survey, scores > level, settings, known):
        weights, scores, level = -weights, -scores, -level
        if settings.background == "auto":
            notes.append("the background is brighter than the pellets")

    # Dark pellets beside bright ones fall on the background's side. Edges are left out, being mixtures.
    pellets, inner = _mean(survey, scores > level), _inner(scores <= level)
    if inner.any() and _distinct(scores[inner], lower := otsu(scores[inner]), clearly=True):
        middle = _mean(survey, inner & (scores > lower))
        if _shaped_like(middle, pellets[None], 0.7).any() or _is_sample(middle, known):
            level = lower
        else:
            notes.append(
                f"a second material, of reflectance {middle.mean():.2f}, is taken as background; "
                "if it is pellets, give a --threshold between it and the rest of the background"
            )
    if settings.background == "auto" and _is_sample(_mean(survey, scores <= level), known):
        return _without_contrast(pellets, pellets[None])
    return Background(weights, level, tuple(notes))


def otsu(scores: Array) -> float:
    """The threshold with the greatest variance between its two classes; the middle one, if several tie."""
    # scikit-image takes the first of a tie, which lies at the very edge of the darker class.
    counts, edges = np.histogram(scores.astype(float), _BINS)
    moments = counts * (edges[:-1] + edges[1:]) / 2
    below, moment = counts.cumsum()[:-1].astype(float), moments.cumsum()[:-1]
    between = (moments.sum() * below / scores.size - moment) ** 2 / np.maximum(below * (scores.size - below), 1)
    return float(edges[1:-1][between >= between.max()].mean())


def _first_component(pixels: Array) -> Array:
    """Scaled so that a score is a weighted mean of reflectance, where the loadings share a sign."""
    centred = pixels - pixels.mean(axis=1, keepdims=True)
    loadings = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    return loadings / np.copysign(np.abs(loadings).sum(), loadings.sum())


def _distinct(scores: Array, level: float, clearly: bool = False) -> bool:
    """Whether the classes are two materials, and not the halves of one that any threshold would make."""
    low, high = scores[scores <= level], scores[scores > level]
    if not len(low) or not len(high):
        return False
    gap = high.mean() - low.mean()
    # The halves of a normal distribution lie 1.3 summed deviations apart, and those of a uniform one 1.7.
    apart = gap > 2.5 * (low.std() + high.std())
    return bool(gap > _LEAST_CONTRAST and (apart or (not clearly and gap > 0.4 * abs(high.mean()))))


def _high_is_background(survey: Array, high: Array, settings: Settings, known: Array | None) -> bool:
    if settings.background != "auto":
        return settings.background == "bright"
    upper, lower = _mean(survey, high), _mean(survey, ~high)
    if _is_sample(upper, known) or _is_sample(lower, known):
        return not _is_sample(upper, known)
    # A tray surrounds its pellets, and lacks their absorption bands. A heap's shadows have the heap's own.
    border = np.concatenate([high[0], high[-1], high[:, 0], high[:, -1]]).mean()
    unlike = not _shaped_like(lower, upper[None], 0.5).any()
    return bool(border > 0.5 and (upper.std() < lower.std() or (border > 0.9 and unlike)))


def _without_contrast(spectrum: Array, known: Array | None) -> Background:
    if _is_sample(spectrum, known):
        return Background(np.zeros(len(spectrum)), -np.inf, ("found no background: the sample fills the frame",))
    if known is not None and spectrum.mean() < darkest(known) / 3:
        # An empty belt, but for any pellet that lay between the lines looked at.
        return Background.fixed(len(spectrum), darkest(known) / 2)
    raise StokerError(
        f"Nothing stands out from the background: the reflectance is about {spectrum.mean():.2f} everywhere. "
        "If the sample fills the frame give --background none, and otherwise give a --threshold. "
        "Leave out a capture of the empty belt."
    )


def is_bright(settings: Settings, known: Array | None) -> bool:
    """Whether the background is the brighter side of a threshold, where no scene shows both sides."""
    if settings.background != "auto" or settings.threshold is None or known is None:
        return settings.background == "bright"
    return bool(np.median(np.nanmean(known, axis=1)) < settings.threshold)


def darkest(known: Array) -> float:
    """The least mean reflectance among training spectra."""
    return float(np.nanmean(known, axis=1).min())


def _is_sample(spectrum: Array, known: Array | None) -> bool:
    """Whether it has the shape of a training spectrum, and is not much darker."""
    if known is None or (shared := np.isfinite(known[0])).sum() < 5:
        return False
    spectrum, known = spectrum[shared], known[:, shared]
    return bool((_shaped_like(spectrum, known, 0.5) & (spectrum.mean() > 0.6 * known.mean(axis=1))).any())


def _shaped_like(spectrum: Array, others: Array, within: float) -> Array:
    """Compares spectra over their means. A flat one is at a distance of 1 from any other."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shapes = others / others.mean(axis=1, keepdims=True)
        return np.linalg.norm(spectrum / spectrum.mean() - shapes, axis=1) < within * np.linalg.norm(shapes - 1, axis=1)


def _mean(survey: Array, where: Array) -> Array:
    return survey.reshape(-1, where.size) @ where.ravel().astype(survey.dtype) / where.sum()


def _inner(where: Array, margin: int = 3) -> Array:
    """Without the pixels that are near another class along their line."""
    inner = where.copy()
    for shift in range(1, margin + 1):
        inner[:, shift:] &= where[:, :-shift]
        inner[:, :-shift] &= where[:, shift:]
    return inner
