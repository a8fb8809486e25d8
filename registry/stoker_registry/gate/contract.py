"""Whether programs written for the holder of an alias will still work, and mean the same, with a candidate.

A candidate may ignore one of the holder's inputs. It may add an optional input if it was validated without it, with
intervals at most a quarter wider.
"""

from collections.abc import Iterator

import numpy as np

from stoker.model import Model
from stoker.runtime import Column, StokerError
from stoker.runtime.bases import solid_and_mixture
from stoker.runtime.spectra import Spectrum

_WIDER = 1.25  # How much wider intervals may be for callers who do not send a new input.


def breaches(candidate: Model, holder: Model) -> Iterator[str]:
    """Each change that would break such a program, in words."""
    targets = {column.name: column for column in candidate.targets}
    if lost := [column.name for column in holder.targets if column.name not in targets]:
        yield f"it no longer predicts {', '.join(lost)}"
    yield from _changed_meanings(holder.targets, candidate.targets)
    if type(candidate.layout) is not type(holder.layout):
        yield "one reads spectra and the other does not"
    elif candidate.spectrum and holder.spectrum:
        yield from _spectral_breaches(candidate.spectrum, holder.spectrum)
    else:
        changes = [*_changed_meanings(list(holder.inputs), list(candidate.inputs)), *_new_needs(candidate, holder)]
        yield from changes or _lost_headers(candidate, holder)


def _changed_meanings(before: list[Column], after: list[Column]) -> Iterator[str]:
    now = {column.name: column for column in after}
    for old in before:
        new = now.get(old.name, old)
        # A mixture's basis that the holder did not record has not changed by being recorded.
        if old.unit != new.unit or old.basis not in (new.basis, solid_and_mixture(new.basis)[0]):
            yield f"{old.label} became {new.label}"
        elif (old.categories is None) != (new.categories is None):
            yield f"{old.name} became {'a number' if new.categories is None else 'a category'}"


def _new_needs(candidate: Model, holder: Model) -> Iterator[str]:
    """Inputs that the candidate cannot do without, and that the holder's callers have not had to send."""
    sent = {column.name: column for column in holder.inputs}
    absent = np.array([column.name not in sent for column in candidate.inputs], dtype=bool)
    can_omit = not absent.any() or any(
        pattern[absent].all() and _costs_little(candidate, k) for k, pattern in enumerate(candidate.gap_patterns)
    )
    needed = [c.name for c, new in zip(candidate.inputs, absent, strict=True) if new and (c.required or not can_omit)]
    needed += [c.name for c in candidate.inputs if c.required and c.name in sent and not sent[c.name].required]
    if needed:
        yield f"it needs {', '.join(needed)}, which callers have not had to send"


def _costs_little(model: Model, pattern: int) -> bool:
    return all(head.known.gap_widths[pattern] <= _WIDER * head.known.width for head in model.heads)


def _lost_headers(candidate: Model, holder: Model) -> Iterator[str]:
    """Whether the candidate still finds its inputs in a file with the holder's headers."""
    headers = {column.name: column.header for column in holder.inputs}
    found = candidate.input_headers(list(headers.values()))
    if lost := [header for name, header in headers.items() if found.get(name, header) != header]:
        yield f"it cannot read files with the headers {', '.join(map(repr, lost))}"


def _spectral_breaches(candidate: Spectrum, holder: Spectrum) -> Iterator[str]:
    try:
        resampling = candidate.resampling(holder.axis)
    except StokerError:
        yield f"it needs bands that callers have not had to send: {_range(candidate)} against {_range(holder)}"
        return
    try:
        typical = np.empty((0, len(holder.axis))) if holder.typical is None else holder.typical[None]
        candidate.check_signal(resampling.apply(typical), holder.signal)
    except StokerError:
        signals = f"{candidate.signal or 'another signal'}, and callers send {holder.signal or 'another'}"
        yield f"it reads {'another scale of ' + holder.signal if candidate.signal == holder.signal != '' else signals}"


def _range(spectrum: Spectrum) -> str:
    return f"{len(spectrum.axis)} from {spectrum.axis[0]:g} to {spectrum.axis[-1]:g} nm"
