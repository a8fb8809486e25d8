"""Telling a scan's signals from the dark and reference channels that an instrument saves beside them.

The absorbance, reflectance or transmittance is read, and `--sheet` chooses another channel. Raw counts become (scan −
dark) / (reference − dark).
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from stoker.read.findings import Finding, quoted
from stoker.runtime.parts import Array

_DETAIL = r"(?:[ _.]*(?:ref(?:erence)?|current|spectrum|signal|counts|scan|intensity|data|raw))*\.?"
SIGNALS = {
    "absorbance": r"abs(?:orbance|orption|\.)?|log ?\(?1/[rt]\)?|a|-log refl\w*\.?",
    "reflectance": r"% ?r|(?:r|refl(?:ect(?:ance|ion|ivity)?)?\.?|tgt\./ref\.) ?%?",
    "transmittance": r"% ?t|(?:t|trans(?:mittance|mission)?\.?) ?%?",
    "": rf"(?:\w+ )?(?:signal|intensity|counts)|values?|y|(?:sample|scope|target|raw|processed){_DETAIL}|.*\(target\)",
}
"""The names of each signal, from the most to the least processed."""
_CHANNELS = {
    "dark": rf"dark{_DETAIL}|.* dark spectrum|black ref\w*|.*\(dark\)",
    "reference": rf"(?:white|ref(?:erence)?|background|i0){_DETAIL}|.* reference spectrum"
    r"|.*\((?:ref\.?|reference|white)\)",
}
_MOST_PERCENT = 200


def signal_named(name: str) -> str | None:
    """The signal that a `name` such as `Absorbance (AU)` gives: empty for a raw one, None for any other name."""
    return None if channel_named(name) else _kind(name, SIGNALS)


@lru_cache(maxsize=4096)
def channel_named(name: str) -> str | None:
    """Whether `name` is that of a "dark" or a "reference" channel; None for any other."""
    return _kind(name.rpartition(":")[2], _CHANNELS)


def against_references(names: Sequence[str], x: Array, findings: list[Finding]) -> tuple[list[str], Array, bool]:
    """Take the dark and reference channels out of one file's spectra, and apply them to those that are raw counts.

    Args:
        names: A name for each spectrum.
        x: The spectra, (names, bands).
        findings: Gains a line on what was done.

    Returns:
        The other spectra's names and values, and whether those have become (scan - dark) / (reference - dark).
    """
    roles = np.array([channel_named(name) or "" for name in names])
    scans = roles == ""
    kept = [name for name, role in zip(names, roles, strict=True) if not role]
    # Among several samples and with no dark, "Reference" or "White" is likely to be one more sample.
    if scans.all() or not scans.any() or (scans.sum() > 1 and "dark" not in roles):
        return list(names), x, False
    channels = quoted(name for name, role in zip(names, roles, strict=True) if role)
    dark, white = x[roles == "dark"], x[roles == "reference"]
    raw = all(_kind(name, SIGNALS) == "" for name in kept) and not any("process" in name.lower() for name in kept)
    if len(white) == 1 and len(dark) <= 1 and (raw or np.nanmedian(x[scans]) > _MOST_PERCENT):
        level = dark.sum(axis=0)
        span = white[0] - level
        if (span > 0).mean() > 0.5:
            findings.append(Finding(f"Raw counts became ratios, by {channels}. --sheet chooses one channel as it is."))
            return kept, (x[scans] - level) / np.where(span > 0, span, np.nan), True
    findings.append(Finding(f"Channels that are no samples were left out: {channels}. --sheet chooses one of them."))
    return kept, x[scans], False


def _kind(name: str, kinds: dict[str, str]) -> str | None:
    name = name.strip().lower()
    bare = re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", name)
    return next((kind for kind, words in kinds.items() if re.fullmatch(words, bare) or re.fullmatch(words, name)), None)
