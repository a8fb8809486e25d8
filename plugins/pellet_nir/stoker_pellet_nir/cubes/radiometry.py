"""From a camera's counts to reflectance, a line at a time, with the detector's bad cells masked."""

import numpy as np

from stoker.runtime import StokerError
from stoker.runtime.parts import Array

from .envi import Bands
from .references import References

_FULL_SCALES = [2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)]
_WIDEST_REPAIR = 8
_WIDEST_BRIDGE = 2
_CLEAR_BANDS = 32


class Radiometry:
    """Gives (pixels, bands) in float32, in the camera's order of bands; only `bands.positions` mean anything.

    With no references the lines are taken as reflectance times `scale`.
    """

    def __init__(
        self,
        bands: Bands,
        width: int,
        references: References | None,
        panel: Array | None = None,
        scale: float = 1.0,
        ignore: float | None = None,
    ) -> None:
        self.bands, self.width, self.notes = bands, width, list(references.notes if references else ())
        self.bad = np.zeros((width, bands.count), dtype=bool)
        """The detector's cells whose counts are never used."""
        self.dead = np.zeros(width, dtype=bool)
        """The columns with too many bad cells to repair."""
        self._ignore = None if ignore is None else np.float32(ignore)
        self._full_scales, self._zero_is_dead = [2**15 - 1, 2**16 - 1], False
        self._dark, self._gain = np.zeros(self.bad.shape), np.full(self.bad.shape, 1 / scale)
        lit = np.ones(bands.count)
        lit[bands.positions[: len(bands.axis) // 10]] = lit[bands.positions[::-1][: len(bands.axis) // 10]] = 0
        if references:
            factor = references.brightening.copy()
            factor[bands.positions] *= 1.0 if panel is None else panel
            lit = self._find_bad_cells(references)
            self._dark = np.where(self.bad, 0.0, references.dark)
            self._gain = factor / np.where(self.bad, np.inf, references.span)
            self._zero_is_dead = bool(references.dark[~self.bad].min() >= 8)
        positions = self.bands.positions
        if not len(positions):
            raise StokerError("The header's bad band list (bbl) rules out every band. Mend it.")
        self._unused = np.setdiff1d(np.arange(bands.count), positions)
        clear = positions[lit[positions] >= 0.25 * lit[positions].max()]
        self.clear = clear[np.linspace(0, len(clear) - 1, min(len(clear), _CLEAR_BANDS)).round().astype(int)]
        """A few well-lit bands, spread over the spectrum, by which pellets are told from background."""
        self._plan_repairs()
        self._buffers: dict[bool, tuple[Array, Array, Array]] = {}

    def __call__(self, counts: Array) -> tuple[Array, Array | None]:
        """A line's reflectance, which the next call overwrites, and a mask of its unusable pixels if it has any."""
        x, dark, gain = self._buffers_like(counts)
        np.copyto(x, counts, casting="unsafe")
        if self._masks:
            x[:, self._unused] = x[self._dead_columns] = x[self._pixel, self._band] = 1.0
        checked = x if self._masks or counts.dtype.kind == "f" else counts
        low, high = float(checked.min()), float(checked.max())
        unusable = self.dead if len(self._dead_columns) else None
        void = None
        ignoring = self._ignore is not None and low <= self._ignore <= high
        if (
            ignoring
            or high in self._full_scales
            or (low == 0 and self._zero_is_dead)
            or not -np.inf < low + high < np.inf
        ):
            void = ~np.isfinite(x) | ((x == 0) & self._zero_is_dead)
            if self._ignore is not None and self._ignore not in self._full_scales:
                void |= x == self._ignore
            x[void] = dark[void]
            saturated = x == x.max() if x.max() in self._full_scales else False
            unusable = (void | saturated).any(axis=1) | self.dead
        x -= dark
        x *= gain
        if self._masks:
            below, above = x[self._pixel, self._below], x[self._pixel, self._above]
            x[self._pixel, self._band] = below + self._share * (above - below)
            # A dead column takes its neighbour's look, so that it does not cut a pellet in two.
            x[self._dead_columns] = x[self._neighbours]
        return x, unusable

    def _buffers_like(self, counts: Array) -> tuple[Array, Array, Array]:
        """Arithmetic is quick only where the arrays lie in memory as the line does."""
        by_band = counts.strides[0] < counts.strides[1]
        if by_band not in self._buffers:
            dark, gain = (a.astype(np.float32, order="F" if by_band else "C") for a in (self._dark, self._gain))
            self._buffers[by_band] = np.empty_like(dark), dark, gain
        return self._buffers[by_band]

    def _find_bad_cells(self, references: References) -> Array:
        """Mask cells, then columns and bands that have too many of them; return each band's usual span."""
        span, dark = np.nan_to_num(references.span, posinf=0, neginf=0), np.nan_to_num(references.dark)
        usual = np.median(span, axis=0)
        top = np.nan_to_num(references.peak).max()
        self._full_scales = [scale for scale in _FULL_SCALES if scale >= top]
        saturated = (references.peak == top) & (top in _FULL_SCALES)
        dim = (span <= np.maximum(0.1 * usual, 0)) | ~np.isfinite(references.dark)
        hot = dark > 2 * np.abs(np.median(dark, axis=0)) + 0.02 * usual.max()
        self.bad = saturated | dim | hot

        self.dead = self.bad[:, self.bands.positions].mean(axis=1) > 0.5
        if self.dead.mean() > 0.5:
            cause, remedy = ("is no brighter than the dark", "Check that --white and --dark are not swapped")
            if saturated.sum() > dim.sum():
                cause, remedy = "is saturated", "Take it again with a shorter exposure"
            raise StokerError(f"The white reference {cause} in most of the detector. {remedy}.")
        before, self.bands = self.bands, self.bands.keeping(self.bad[~self.dead].mean(axis=0) <= 0.25)
        if not len(self.bands.axis):
            raise StokerError("The references have too many bad cells in every band. Take them again.")
        if len(lost := np.setdiff1d(before.axis, self.bands.axis)):
            self.notes.append(
                f"left out {len(lost)} bands from {lost[0]:g} to {lost[-1]:g} nm, where the white is saturated or dark"
            )
        if self.bad.any():
            counts = {"saturated": saturated, "dead": dim & ~saturated, "hot": hot & ~dim & ~saturated}
            kinds = ", ".join(f"{cells.sum():,} {kind}" for kind, cells in counts.items() if cells.any())
            self.notes.append(f"masked {self.bad.sum():,} of the detector's {self.bad.size:,} cells ({kinds})")
        return usual

    def _plan_repairs(self) -> None:
        """A bad cell is replaced by the line between the nearest good bands of its own pixel."""
        positions, axis = self.bands.positions, self.bands.axis
        columns = np.flatnonzero(self.bad.any(axis=1))
        bad, rank = self.bad[columns][:, positions], np.arange(len(positions))
        below = np.maximum.accumulate(np.where(bad, -1, rank), axis=1)
        above = np.minimum.accumulate(np.where(bad, len(rank), rank)[:, ::-1], axis=1)[:, ::-1]
        self.dead[columns] |= ((above - below).max(axis=1) > _WIDEST_REPAIR + 1) | bad.all(axis=1)
        if self.dead.all():
            raise StokerError("The references have too many bad cells in every column. Take them again.")

        row, band = np.nonzero(bad & ~self.dead[columns, None])
        below, above = below[row, band], above[row, band]
        below, above = np.where(below < 0, above, below), np.where(above == len(rank), below, above)
        self._share = (axis[band] - axis[below]) / np.where(above > below, axis[above] - axis[below], np.inf)
        self._pixel, self._band = columns[row], positions[band]
        self._below, self._above = positions[below], positions[above]

        self._dead_columns, live = np.flatnonzero(self.dead), np.flatnonzero(~self.dead)
        self._neighbours = live[np.abs(live - self._dead_columns[:, None]).argmin(axis=1)]
        self.blind = self._dead_columns[np.abs(self._neighbours - self._dead_columns) > _WIDEST_BRIDGE]
        """The dead columns that are too far from a live one to be part of any pellet."""
        self._masks = bool(len(self._pixel) or len(self._dead_columns) or len(self._unused))
        if len(self._dead_columns):
            self.notes.append(f"left out {len(self._dead_columns)} of {self.width} columns for their many bad cells")
