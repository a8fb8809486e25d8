"""The one pass over a scene: reflectance, foreground, each pixel's values, and each pellet's sums."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker.runtime.parts import Array

from .background import Background
from .blobs import LONGEST, Blob, Run, Tracker, geometry, reshape, run_edges
from .radiometry import Radiometry
from .settings import Settings

# Pixels are gathered until they fill the processor's cache. A power of two would make their bands collide in it.
_BATCH = 784


@dataclass(frozen=True)
class Pellet:
    """An object that has passed the camera."""

    place: dict[str, Any]
    """Its position and size."""
    usable: int
    """How many pixels are in its mean spectrum."""
    spectrum: Array
    """The mean reflectance in the bands in use, by ascending wavelength."""
    mean: Array
    """Of its pixels' values, by target."""
    spread: Array


class Scanner:
    """`recall(start, stop)` gives past lines again, for a region that is split or trimmed once its shape is known."""

    def __init__(
        self,
        radiometry: Radiometry,
        background: Background,
        settings: Settings,
        recall: Callable[[int, int], Iterable[Array]],
        predict: Callable[[Array], Array] | None = None,
        targets: int = 0,
    ) -> None:
        self.radiometry, self.settings, self.recall = radiometry, settings, recall
        self.predict, self.targets = predict, targets
        self.line = 0
        self._weights = np.zeros(radiometry.bands.count, dtype=np.float32)
        self._weights[radiometry.clear] = background.weights
        self._level = np.full(radiometry.width, background.level, dtype=np.float32)
        self._level[radiometry.blind] = np.inf
        self._tracker = Tracker()
        self._batch = np.empty((0, 0), dtype=np.float32)
        self._tally: Counter[str] = Counter()

    def scan(self, lines: Iterable[Array], count: int) -> tuple[Array, list[Pellet]]:
        """For the next `count` lines: (lines, pixels, targets) with NaN for background, and the pellets that end."""
        padded = np.zeros((count, self.radiometry.width + 2), dtype=bool)

        def found() -> Iterable[tuple[Array, Array | None, list[Run]]]:
            for mask, counts in zip(padded, lines, strict=True):
                x, unusable = self.radiometry(counts)
                np.greater(x @ self._weights, self._level, out=mask[1:-1])
                yield x, unusable, self._tracker.add(self.line, run_edges(mask))
                self.line += 1

        values = self._measure(found())
        maps = np.full((self.targets, count, self.radiometry.width), np.nan, dtype=np.float32)
        for plane, target in zip(maps, values, strict=True):
            plane[padded[:, 1:-1]] = target
        return maps.transpose(1, 2, 0), self._collect()

    def finish(self) -> list[Pellet]:
        """The pellets that the last line ran through."""
        self._tracker.add(self.line, [])
        return self._collect(ending=True)

    def oldest_line(self) -> int:
        """The first line that may still be recalled."""
        return min((blob.root().first for blob, _, _ in self._tracker.open), default=self.line)

    def notes(self) -> list[str]:
        texts = {
            "specks": f"objects of under {self.settings.min_pixels} pixels are left out (see --min-pixels)",
            "split": "groups of touching pellets were split",
            "cut": f"objects were cut off after {LONGEST:,} lines",
            "unusable": "pixels are saturated or dead, and are left out of their pellets' means",
            "blank": "pixels have no value, being flat or not above zero in some band",
        }
        return [f"{self._tally[kind]:,} {text}" for kind, text in texts.items() if self._tally[kind]]

    def _measure(self, lines: Iterable[tuple[Array, Array | None, list[Run]]]) -> Array:
        """Add each run to its region's sums, and return the values of the runs' pixels as (targets, pixels)."""
        values = [np.empty((self.targets, 0))]
        owners: list[tuple[Blob, int, int]] = []
        lost: list[Array] = []
        filled = 0
        for x, unusable, runs in lines:
            if not self._batch.size:
                shape = (_BATCH + len(x), x.shape[1])
                self._batch = np.empty(shape, dtype=np.float32, order="F" if x.flags.f_contiguous else "C")
            for blob, start, stop in runs:
                end = filled + stop - start
                self._batch[filled:end] = x[start:stop]
                if unusable is not None:
                    lost.append(filled + np.flatnonzero(unusable[start:stop]))
                owners.append((blob, filled, end))
                filled = end
            if filled >= _BATCH:
                values.append(self._flush(self._batch[:filled], owners, lost))
                owners, lost, filled = [], [], 0
        if filled:
            values.append(self._flush(self._batch[:filled], owners, lost))
        return np.concatenate(values, axis=1)

    def _flush(self, x: Array, owners: list[Run], lost: list[Array]) -> Array:
        """A region's sums are its usable pixels, their spectra, its valued pixels, their values and their squares."""
        roots = [blob.root() for blob, _, _ in owners]
        rows = {blob: row for row, blob in enumerate(dict.fromkeys(roots))}
        member = np.zeros((len(rows), len(x)), dtype=np.float32)
        for root, (_, start, stop) in zip(roots, owners, strict=True):
            member[rows[root], start:stop] = 1
        values = self.predict(x).T if self.predict else np.empty((0, len(x)))
        if lost:
            gone = np.concatenate(lost)
            member[:, gone], values[:, gone] = 0, np.nan
        valued = np.isfinite(values).all(axis=0)
        finite = values if valued.all() else np.where(valued, values, 0.0)
        moments = member @ np.concatenate([valued[None], finite, finite**2], dtype=float).T
        sums = np.concatenate([member.sum(axis=1, keepdims=True), member @ x, moments], axis=1)
        for blob, row in rows.items():
            blob.sums = blob.sums + sums[row]
        return values

    def _collect(self, ending: bool = False) -> list[Pellet]:
        finished, self._tracker.finished = self._tracker.finished, []
        pellets, least = [], self.settings.min_pixels
        for blob in finished:
            self._tally["cut"] += blob.cut
            shaped = reshape(blob, self.settings.split, self.settings.trim) if blob.area() >= least else [blob]
            parts = [part for part in shaped if part.area() >= least]
            self._tally["specks"] += len(shaped) - len(parts)
            self._tally["split"] += len(shaped) > 1
            if parts and parts[0] is not blob:
                self._measure_again(parts)
            pellets += [self._pellet(part, ending) for part in parts]
        return pellets

    def _measure_again(self, parts: list[Blob]) -> None:
        runs = defaultdict(list)
        for part in parts:
            for line, start, stop in part.runs:
                runs[line].append((part, start, stop))
        lines = enumerate(self.recall(min(runs), max(runs) + 1), min(runs))
        self._measure((*self.radiometry(counts), runs[line]) for line, counts in lines)

    def _pellet(self, blob: Blob, ending: bool) -> Pellet:
        bands, place = self.radiometry.bands, geometry(blob, self.radiometry.width)
        place["at_edge"] |= ending and max(blob.runs)[0] == self.line - 1
        usable, valued = round(blob.sums[0]), round(blob.sums[1 + bands.count])
        self._tally["unusable"] += place["pixels"] - usable
        self._tally["blank"] += usable - valued
        mean, squares = blob.sums[2 + bands.count :].reshape(2, self.targets) / (valued or np.nan)
        variance = np.maximum(squares - mean**2, 0) * valued / max(valued - 1, 1)
        return Pellet(place, usable, blob.sums[1 + bands.positions] / (usable or np.nan), mean, np.sqrt(variance))
