"""A bank of views of the spectra: pretreatments, each over the whole axis and over overlapping parts of it."""

from collections.abc import Iterator, Sequence

import numpy as np

from stoker.runtime.parts import Array
from stoker.runtime.spectra import Filter
from stoker.runtime.steps import Select, Step

from .pretreatment import pretreat, usual_window

_LEAST_RANGE = 6
_FEW_BANDS = 16


def bank_of_chains(x: Array, signal: str) -> list[str]:
    """Derivatives with a narrow and a wide window, with SNV before, after or not at all.

    Reflectance becomes absorbance, which is nearer to linear in concentrations, and two chains also see it as it is.
    """
    narrow = usual_window(x.shape[1])
    wide = 2 * narrow + 1
    chains = ["raw", "snv"] if x.shape[1] > 2 else ["raw"]
    if x.shape[1] >= _FEW_BANDS:
        chains += [f"d1:{narrow}", f"d2:{narrow}", f"d2:{wide}", f"snv+d1:{narrow}", f"snv+d2:{narrow}"]
        chains += [f"snv+d2:{wide}", f"d1:{narrow}+snv", f"d2:{wide}+snv"]
    if signal == "reflectance" and (x > 0).all():
        chains = [*(f"absorbance+{chain}" for chain in chains), *chains[2::3][:2]]
    return chains


def view(chain: str, x: Array) -> tuple[list[Step], Array]:
    """`pretreat`, keeping four bands to a filter's window: closer ones only repeat each other."""
    steps, z = pretreat(chain, x)
    stride = max((len(step.weights) // 4 for step in steps if isinstance(step, Filter)), default=1)
    if stride <= 1:
        return steps, z
    thinned = Select(np.arange(0, z.shape[1], stride))
    return [*steps, thinned], thinned.apply(z)


def ranges(bands: int, divisions: Sequence[int]) -> Iterator[tuple[slice, int]]:
    """Halves, quarters and so on, each overlapping the next by half, with how many there are of that length."""
    for parts in divisions:
        if parts == 1 or bands // parts >= _LEAST_RANGE:
            for k in range(2 * parts - 1):
                yield slice(bands * k // (2 * parts), bands * (k + 2) // (2 * parts)), 2 * parts - 1
