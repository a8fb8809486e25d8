"""A spectral model's input: columns named by wavelength."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np

from .axes import Resampling, band_steps, is_numbered, parse_axis, parse_channels
from .cells import as_numbers, parse_text_columns
from .errors import StokerError
from .notes import Notes
from .parts import Array, Part

_SIGNAL_NAMES = {
    "absorbance": re.compile(r"(?<![a-z])abs(?:orbance)?(?![a-z])|log.{0,4}1/[rt]", re.IGNORECASE),
    "reflectance": re.compile(r"(?<![a-z])refl(?:ectance)?(?![a-z])", re.IGNORECASE),
}
# Biomass absorbs little at the first wavelength of each pair, and much at the second, where O-H bonds do.
_CLEAR_AND_ABSORBING_NM = ((1300.0, 1450.0), (1850.0, 1935.0))
_OPPOSITE = {"absorbance": "reflectance", "reflectance": "absorbance"}
_REMEDIES = {"absorbance": "Convert them with A = -log10(R)", "reflectance": "Convert them with R = 10^-A"}


def guess_signal(x: Array, headers: Iterable[Any]) -> str:
    """Whether spectra are "reflectance" or "absorbance"; empty when neither the headers nor the values tell.

    `x` is (rows, bands) by ascending wavelength, in the order that `parse_axis(headers)` gives.
    """
    headers = list(headers)
    found = parse_axis(headers)
    if found is None:
        return ""
    return _named_signal(headers[found[0][0]]) or _apparent_signal(x, found[1])


def _named_signal(header: Any) -> str:
    return next((signal for signal, words in _SIGNAL_NAMES.items() if words.search(str(header))), "")


def _apparent_signal(x: Array, axis: Array) -> str:
    x = x[np.isfinite(x).all(axis=1)]
    if not len(x) or is_numbered(axis):
        return ""
    typical = np.median(x, axis=0)
    if -typical.min() > 0.3 * typical.max():
        return ""  # Already centred, or a derivative.
    for pair in _CLEAR_AND_ABSORBING_NM:
        nearest = np.abs(axis[:, None] - pair).argmin(axis=0)
        rise = typical[nearest[1]] - typical[nearest[0]]
        if np.abs(axis[nearest] - pair).max() <= 25 and abs(rise) > 0.03 * np.abs(typical[nearest]).max():
            if rise > 0:
                return "absorbance" if typical.max() < 8 else ""
            return "reflectance" if typical.max() < 130 and np.median(typical) > 0 else ""
    return "absorbance" if 1.5 < np.median(typical) < 8 and typical.max() < 8 else ""


class Spectrum(Part, kind="spectrum"):
    """The bands that a model reads."""

    axis: Array
    """Wavelengths in nm, ascending."""
    signal: str = ""
    """"reflectance", "absorbance", or empty when the training file did not tell."""
    typical: Array | None = None
    """The median training spectrum, by which another signal or scale is recognised."""
    positive: bool = False
    """Whether it is reflectance that was above zero throughout training, so that a model may take its logarithm."""
    steps: Array | None = None
    """The instrument's spacing at each band, where `axis` holds only some of its bands."""
    numbered: bool = False
    """Whether `axis` holds channel numbers, as the training file named no wavelengths."""

    @classmethod
    def of(cls, x: Array, axis: Array, signal: str = "") -> Self:
        """Describe the training spectra `x`, (rows, bands) with no gaps, on `axis` and of the kind `signal`."""
        positive = signal == "reflectance" and bool((x > 0).all())
        return cls(axis, signal, np.median(x, axis=0), positive, numbered=is_numbered(axis))

    def describing(self, x: Array) -> Self:
        """These bands, as the training spectra `x` describe them."""
        return replace(self.of(x, self.axis, self.signal), steps=self.steps, numbered=self.numbered)

    @property
    def axis_label(self) -> str:
        """The title of a plot's horizontal axis."""
        return "Band number" if self.numbered else "Wavelength [nm]"

    def band_name(self, band: float) -> str:
        """`band` as messages name it: `900 nm` or `band 12`."""
        return f"band {band:g}" if self.numbered else f"{band:g} nm"

    def subset(self, bands: Array) -> Self:
        """A copy with only the `bands` at these ascending positions."""
        typical = None if self.typical is None else self.typical[bands]
        return type(self)(self.axis[bands], self.signal, typical, self.positive, self._steps()[bands], self.numbered)

    def take(self, table: Mapping[Any, Any], notes: Notes) -> Array:
        """Read a table's spectra as (rows, bands) on this axis.

        Args:
            table: A DataFrame, or cells by header. The bands' columns are named by wavelength.
            notes: Receives a note for each row that is resampled or unusable.

        Raises:
            StokerError: The bands do not cover this axis, or hold another signal or an ambiguous number.
        """
        headers = list(table)
        found = (parse_channels if self.numbered else parse_axis)(headers)
        if found is None:
            first, last = map(self.band_name, self.axis[[0, -1]])
            raise StokerError(
                f"The model needs spectra from {first} to {last}, and no column is named by a "
                f"{'number' if self.numbered else 'wavelength'}. Name each band's column like '{first}'."
            )
        positions, axis = found
        x = _numbers(table, headers, positions)
        return self.take_matrix(x, axis, notes, _named_signal(headers[positions[0]]))

    def take_matrix(self, x: Array, axis: Array, notes: Notes, signal: str = "") -> Array:
        """`take` for spectra `x`, (rows, bands) on an ascending `axis` in nm. Give `signal` when it is known."""
        resampling = self.resampling(axis)
        x = resampling.apply(x)
        if count := resampling.interpolated.sum():
            change = f"{count} of {len(self.axis)} bands resampled from another axis"
            notes.add(np.ones(len(x), dtype=bool), f"{change} ({axis[0]:g} to {axis[-1]:g}{self._unit})")
        least = x.min(axis=1)
        usable = self._flag_unusable(x, least, notes)
        self.check_signal(x if usable.all() else x[usable], signal)
        if self.positive:
            dark = usable & (least <= 0)
            darkest = self.axis[x[dark].argmin(axis=1)]
            texts = [f"reflectance is not above zero at {self.band_name(band)}" for band in darkest]
            notes.add(dark, texts, blank=True)
        return x

    def resampling(self, axis: Array) -> Resampling:
        """The resampling from another ascending `axis`. Raises `StokerError` if that does not cover this one."""
        if is_numbered(axis) and not self.numbered:
            raise StokerError(
                "The bands are numbered, and the model reads them by wavelength. "
                f"Name each band's column like '{self.band_name(self.axis[0])}'."
            )
        return _resampling(self, np.asarray(axis, dtype=float).tobytes())

    def check_signal(self, x: Array, signal: str = "") -> None:
        """Raise `StokerError` if the spectra `x`, or their stated `signal`, differ from training's in kind or scale."""
        if self.typical is None:
            signal = signal or _apparent_signal(x, self.axis)
        elif len(x) and not signal and self._mirrors(x, self.typical):
            signal = _OPPOSITE.get(self.signal, "mirrored")
        if self.signal and signal and signal != self.signal:
            raise StokerError(
                f"The spectra look like {signal}, and the model was trained on {self.signal}. "
                f"{_REMEDIES[self.signal]}, or train a model on {signal}."
            )
        if signal == "mirrored":
            raise StokerError(
                "The spectra have peaks where the training spectra had troughs, as absorbance has against "
                "reflectance. Give the model the kind that it was trained on."
            )
        if self.signal == "reflectance" and self.typical is not None and len(x):
            ratio = np.median(x @ np.ones(x.shape[1])) / self.typical.sum()
            if 30 < ratio < 300 or (self.typical.mean() > 2 and 1 / 300 < ratio < 1 / 30):
                given, trained = ("percent", "fractions") if ratio > 1 else ("fractions", "percent")
                raise StokerError(
                    f"The reflectance looks to be in {given}, and the model was trained on {trained}. "
                    f"{'Divide' if ratio > 1 else 'Multiply'} it by 100."
                )

    @staticmethod
    def _mirrors(x: Array, typical: Array) -> bool:
        """Whether most rows are the typical spectrum upside down, and nearer to it once converted."""
        if len(typical) < 3:
            return False
        shape = typical - typical.mean()
        if np.mean(x @ shape < 0) <= 0.5:
            return False
        shapes = x - x.mean(axis=1, keepdims=True)
        mirrored = shapes @ shape < -0.8 * np.linalg.norm(shapes, axis=1) * np.linalg.norm(shape)
        if mirrored.mean() <= 0.5:
            return False
        given = np.median(x[mirrored], axis=0)
        as_absorbance, as_reflectance = -np.log10(given.clip(1e-4)), 10.0 ** -given.clip(-2, 8)
        converted = np.array([as_absorbance, as_absorbance + 2, as_reflectance, 100 * as_reflectance])
        return bool(np.linalg.norm(converted - typical, axis=1).min() < np.linalg.norm(given - typical))

    def _flag_unusable(self, x: Array, least: Array, notes: Notes) -> Array:
        """Blank the rows that have gaps or no shape, and return a mask of the others. `least` is each row's."""
        highest = x.max(axis=1)
        gaps: Array = ~(np.isfinite(least) & np.isfinite(highest))
        lacking = ~np.isfinite(x[gaps])
        texts = [
            f"no number at {self.band_name(first)}" + (f" and {more} more bands" if more else "")
            for first, more in zip(self.axis[lacking.argmax(axis=1)], lacking.sum(axis=1) - 1, strict=True)
        ]
        notes.add(gaps, texts, blank=True)
        flat = ~gaps & (len(self.axis) > 2) & (least >= highest - 1e-9 * np.abs(highest.clip(-1e300, 1e300)))
        notes.add(flat, "the spectrum is flat", blank=True)
        return ~gaps & ~flat

    @property
    def _unit(self) -> str:
        return "" if self.numbered else " nm"

    def _steps(self) -> Array:
        return band_steps(self.axis) if self.steps is None else self.steps


@lru_cache(maxsize=16)
def _resampling(spectrum: Spectrum, source: bytes) -> Resampling:
    return Resampling(np.frombuffer(source), spectrum.axis, spectrum._steps(), spectrum._unit)


def _numbers(table: Any, headers: Sequence[Any], positions: Array) -> Array:
    """The columns at these positions as (rows, columns), with NaN for a cell that is not a number."""
    if hasattr(table, "iloc"):
        cells = table.iloc[:, positions].to_numpy()
    else:
        columns = [table[headers[position]] for position in positions.tolist()]
        # In an array of text, one long cell would give each cell that length.
        has_text = str in map(type, chain.from_iterable(each for each in columns if isinstance(each, list)))
        cells = np.array(columns, object if has_text else None).T
    if cells.dtype.kind in "fiub":
        return cells.astype(float, copy=False)
    bands = {headers[position]: table[headers[position]] for position in positions}
    return np.column_stack([as_numbers(column)[0] for column in parse_text_columns(bands, bands).values()])
