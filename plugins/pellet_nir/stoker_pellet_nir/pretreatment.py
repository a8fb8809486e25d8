"""Chains of pretreatments, written like "snv+d1:11", and the runtime steps that they stand for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import factorial

import numpy as np

from stoker import StokerError
from stoker.runtime.forms import Chain, Form, Linear
from stoker.runtime.parts import Array
from stoker.runtime.spectra import Absorbance, Filter, NormalVariate, ScatterCorrection
from stoker.runtime.steps import Step

_DERIVATIVES = {"smooth": 0, "d1": 1, "d2": 2}
_LINK = re.compile(r"raw|absorbance|snv|msc|(?:smooth|d1|d2)(?::\d*[13579])?")


def pretreat(chain: str, x: Array) -> tuple[list[Step], Array]:
    """The chain's steps, fitted on these spectra, and the spectra after them."""
    steps = []
    for link in str(chain).lower().replace(" ", "").split("+"):
        if not _LINK.fullmatch(link):
            raise StokerError(
                f"There is no pretreatment {link!r}. Join any of raw, absorbance, snv, msc, smooth, d1 and d2 with +; "
                "the last three take an odd window, as in snv+d1:11."
            )
        if step := _step(link, x):
            steps.append(step)
            x = step.apply(x)
    return steps, x


def usual_window(bands: int) -> int:
    """About a twenty-fifth of the spectrum."""
    return min(max(bands // 25, 5), 31) | 1


@lru_cache(maxsize=64)
def savitzky_golay(window: int, derivative: int) -> Filter:
    """A derivative, per band, of the parabola through each window; the ends use the first and last windows."""
    powers = np.vander(np.arange(window) - window // 2, 3, increasing=True).astype(float)
    factors = [factorial(k) / factorial(k - derivative) for k in range(derivative, 3)]
    return Filter((powers[:, : 3 - derivative] * factors) @ np.linalg.pinv(powers)[derivative:])


def linear_form(steps: Sequence[Step], coefficients: Array, intercept: Array) -> Form:
    """A linear model after `steps`, with the filters that end them folded into its coefficients."""
    steps = list(steps)
    while steps and isinstance(last := steps[-1], Filter):
        coefficients = last.fold(coefficients)
        steps.pop()
    return Chain(steps, Linear(coefficients, intercept)) if steps else Linear(coefficients, intercept)


def _step(link: str, x: Array) -> Step | None:
    name, _, given = link.partition(":")
    if name in _DERIVATIVES:
        bands = x.shape[1]
        window = min(max(int(given or usual_window(bands)), 3), bands - 1 + bands % 2)
        return savitzky_golay(window, _DERIVATIVES[name]) if window >= 3 else None
    if name == "msc":
        return ScatterCorrection(x.mean(axis=0))
    return {"absorbance": Absorbance(), "snv": NormalVariate()}.get(name)
