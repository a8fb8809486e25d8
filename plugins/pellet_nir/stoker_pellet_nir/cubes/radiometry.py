"""From a camera's counts to reflectance, with the detector's bad cells masked.

A cell is one band of one column. It is masked, and interpolated from the nearest good bands, if its white is saturated
or under a tenth of its band's, or its dark is over twice its band's. A band is left out if over a quarter of its cells
are masked. A column has no values if over half are, or more than 8 in a row. A scene's pixel has no value if it is
saturated, dead, NaN or the `data ignore value` in any band.
"""

import numpy as np

from stoker.runtime import Array, StokerError

from .envi import Bands
from .levels import Scaling
from .references import References

FULL_SCALES = [2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)]
_WIDEST_REPAIR = 8
_WIDEST_BRIDGE = 2
_CLEAR_BANDS = 16


class Radiometry:
    """Converts counts to float32 reflectance, in the camera's order of bands. Only `bands.positions` are valid.

    With no references the lines are taken as reflectance, after `scaling`.
    """

    def __init__(
        self,
        bands: Bands,
        width: int,
        references: References | None,
        panel: Array | None = None,
        scaling: Scaling | None = None,
        ignore: float | None = None,
    ) -> None:
        self.bands, self.width, self.notes = bands, width, list(references.notes if references else ())
        self.files = references.files if references else []
        self.bad = np.zeros((width, bands.count), dtype=bool)
        """The detector's cells whose counts are never used."""
        self.dead = np.zeros(width, dtype=bool)
        """The columns with too many bad cells to repair."""
        self._ignore = None if ignore is None else np.float32(ignore)
        self._full_scales, self._zero_is_dead = [2**15 - 1, 2**16 - 1], False
        scaling = scaling or Scaling()
        self._dark, self._gain = (np.full(self.bad.shape, v, dtype=np.float32) for v in (scaling.zero, scaling.gain))
        lit = np.ones(bands.count)
        lit[bands.positions[: len(bands.axis) // 10]] = lit[bands.positions[::-1][: len(bands.axis) // 10]] = 0
        if references:
            factor = references.exposure_ratio.copy()
            factor[bands.positions] *= 1.0 if panel is None else panel
            lit = self._find_bad_cells(references)
            np.copyto(self._dark, references.dark, where=~self.bad)
            self._gain[:] = factor / np.where(self.bad, np.inf, references.span)
            self._zero_is_dead = bool(self._dark.min(where=~self.bad, initial=np.inf) >= 8)
        positions = self.bands.positions
        if not len(positions):
            raise StokerError("The header's bad band list (bbl) rules out every band. Correct the list.")
        self._unused = np.setdiff1d(np.arange(bands.count), positions)
        clear = positions[lit[positions] >= 0.25 * lit[positions].max()]
        self.clear = clear[np.linspace(0, len(clear) - 1, min(len(clear), _CLEAR_BANDS)).round().astype(int)]
        """A few well-lit bands, spread over the spectrum, by which pellets are told from background."""
        self._plan_repairs()
        self._plan_quicklook()

    def __call__(self, counts: Array, columns: Array) -> tuple[Array, Array]:
        """The reflectance of (pixels, bands) from these columns, and which of the pixels are unusable."""
        x, dark = counts.astype(np.float32), self._dark.take(columns, axis=0)
        checked, unusable, pixel = counts, self.dead[columns], None
        if self._masks:
            rows = np.flatnonzero(self._flawed[columns])
            row, band = np.nonzero(self._repaired[columns[rows]])
            checked, pixel = x, rows[row]
            x[:, self._unused] = x[unusable] = x[pixel, band] = 1.0
        low, high = float(checked.min()), float(checked.max())
        ignoring = self._ignore is not None and low <= self._ignore <= high
        if ignoring or (low == 0 and self._zero_is_dead) or not -np.inf < low + high < np.inf:
            void = ~np.isfinite(x) | (x == self._ignore) | ((x == 0) & self._zero_is_dead)
            x[void] = dark[void]
            unusable |= void.any(axis=1)
            high = float(x.max())
        # Headers seldom state a camera's bits. A count above a full scale shows that it has more.
        self._full_scales = [scale for scale in self._full_scales if scale >= high]
        if high in self._full_scales:
            unusable |= x.max(axis=1) == high
        x -= dark
        x *= self._gain.take(columns, axis=0, out=dark, mode="clip")
        if pixel is not None:
            cell = columns[pixel], band
            below, above = x[pixel, self._below[cell]], x[pixel, self._above[cell]]
            x[pixel, band] = below + self._share[cell] * (above - below)
        return x, unusable

    def quicklook(self, block: Array) -> Array:
        """The reflectance of (lines, pixels, bands) in the clear bands only, as (lines, clear bands, pixels)."""
        x = block.swapaxes(1, 2)[:, self.clear].astype(np.float32, order="C")
        if len(self._substitutes[0]):
            at, column, source_column, source_band = self._substitutes
            x[:, at, column] = block[:, source_column, source_band]
        void = ~np.isfinite(x) if block.dtype.kind == "f" else False
        if self._ignore is not None and self._ignore not in FULL_SCALES:
            void = void | (x == self._ignore)
        x -= self._clear_dark
        x *= self._clear_gain
        if void is not False:
            x[void] = 0
        return x

    def _find_bad_cells(self, references: References) -> Array:
        """Mask cells, then columns and bands that have too many of them; return each band's usual span."""
        finite = np.isfinite(references.span + references.dark)
        span, dark = np.where(finite, references.span, 0), np.where(finite, references.dark, 0)
        some = slice(None, None, max(self.width // 48, 1))
        usual, usual_dark = np.median(span[some], axis=0), np.median(dark[some], axis=0)
        top = references.peak.max(where=finite, initial=0)
        self._full_scales = [scale for scale in FULL_SCALES if scale >= top]
        saturated = (references.peak == top) & (top in FULL_SCALES)
        dim = span <= np.maximum(0.1 * usual, 0)
        hot = dark > 2 * np.abs(usual_dark) + 0.02 * usual.max()
        self.bad = saturated | dim | hot
        if not self.bad.any():
            return usual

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
        cell = columns[row], positions[band]
        self._repaired, self._share = np.zeros(self.bad.shape, dtype=bool), np.zeros(self.bad.shape, dtype=np.float32)
        self._below, self._above = np.zeros((2, *self.bad.shape), dtype=np.int32)
        self._repaired[cell], self._below[cell], self._above[cell] = True, positions[below], positions[above]
        self._share[cell] = (axis[band] - axis[below]) / np.where(above > below, axis[above] - axis[below], np.inf)
        self._flawed = np.asarray(self._repaired.any(axis=1))
        self._masks = bool(len(row) or self.dead.any() or len(self._unused))
        if self.dead.any():
            self.notes.append(f"left out {self.dead.sum()} of {self.width} columns for their many bad cells")

    def _plan_quicklook(self) -> None:
        """A bad cell takes a good band's count, and a dead column its neighbour's, so that it cuts no pellet in two."""
        own, live, dead = np.arange(self.width), np.flatnonzero(~self.dead), np.flatnonzero(self.dead)
        columns = own.copy()
        columns[dead] = live[np.abs(live - dead[:, None]).argmin(axis=1)]
        self.blind = np.flatnonzero(np.abs(columns - own) > _WIDEST_BRIDGE)
        """The dead columns that are too far from a live one to be part of any pellet."""
        cell = columns, self.clear[:, None]
        bands = np.where(self._repaired[cell], self._below[cell], self.clear[:, None])
        at, column = np.nonzero(self._repaired[cell] | self.dead)
        self._substitutes = at, column, columns[column], bands[at, column]
        self._clear_dark, self._clear_gain = self._dark[columns, bands], self._gain[columns, bands]
