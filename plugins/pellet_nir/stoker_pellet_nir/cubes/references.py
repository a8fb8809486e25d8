"""White and dark references: their mean lines, and the exposure times that they were taken with.

A white with another exposure time than the scene's is corrected, with its own dark. Without one the scene's dark
serves, unless that could cause an error of over 5%. A dark with another exposure time is refused.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from stoker.runtime import Array, StokerError
from stoker.runtime.axes import band_steps

from .envi import Bands, Cube, Location
from .levels import Scaling, check_same_levels, exposure_of

Source = Location | Array | float
"""An ENVI file, an array of (pixels, bands) or (lines, pixels, bands), or one number for every cell."""

_MOST_DOUBT = 0.05


@dataclass(frozen=True)
class Reference:
    """One reference: the `mean` and the `peak` of its lines, each (pixels, bands)."""

    name: str
    mean: Array
    peak: Array
    exposure: Array | None = None
    """By band, where the header states it."""
    files: tuple[Path, ...] = ()

    @classmethod
    def read(cls, source: Source, role: str, bands: Bands, width: int | None, scene: Cube | None) -> Self:
        """Refuses a reference of another width, other bands or another gain than the scene's."""
        if isinstance(source, str | os.PathLike) and str(source) != "0":
            cube = Cube(source)
            _check_shape(str(cube.header), (cube.width, cube.depth), bands, width)
            _check_wavelengths(cube, bands)
            check_same_levels(cube, scene or cube)
            return cls(str(cube.header), *_average(cube.read()), exposure_of(cube, scene), (cube.header, cube.data))
        name, lines = f"the {role} reference", np.asarray(source, dtype=float)
        if lines.ndim == 0:
            lines = np.full((width or 1, bands.count), Scaling.of(scene).zero if scene and not lines else lines)
        if lines.ndim not in (2, 3) or not lines.size:
            raise StokerError(f"Give {name} as (pixels, bands) or (lines, pixels, bands), not {lines.shape}.")
        lines = pixels_first(lines.reshape(-1, *lines.shape[-2:]), bands.count)
        _check_shape(name, lines.shape[1:], bands, width)
        return cls(name, *_average([lines]))


@dataclass(frozen=True)
class References:
    """What turns a scene's counts into reflectance: `(counts - dark) / span * exposure_ratio`."""

    dark: Array
    span: Array
    """The white less its own dark, (pixels, bands)."""
    peak: Array
    """The highest count of each cell in the white."""
    exposure_ratio: Array
    """By band: the white's exposure time over the scene's."""
    notes: list[str]
    files: list[Path]

    @classmethod
    def of(cls, white: Reference, dark: Reference, white_dark: Reference | None, exposure: Array | None) -> Self:
        """`exposure` is the scene's. A dark level can grow with the exposure, so a white may need its own."""
        if _differ(dark.exposure, exposure):
            raise StokerError(
                f"{dark.name} was exposed for {_times(dark.exposure)} and the scene for {_times(exposure)}. "
                "Give --dark a dark reference taken with the scene's exposure time."
            )
        exposure = dark.exposure if exposure is None else exposure
        exposure_ratio, notes = np.ones(white.mean.shape[1]), []
        if white.exposure is not None and exposure is not None and _differ(white.exposure, exposure):
            exposure_ratio = white.exposure / exposure
            doubt = 0.0 if white_dark else _dark_doubt(white.mean, dark.mean, exposure_ratio)
            if not doubt <= _MOST_DOUBT:
                raise StokerError(
                    f"{white.name} was exposed for {_times(white.exposure)} and the scene for {_times(exposure)}. "
                    "To correct for that, give --white-dark a dark reference taken with the white's exposure time, "
                    "or the same dark again if the camera's dark level does not change with exposure."
                )
            notes.append(f"corrected for exposure: {_times(exposure)} against the white's {_times(white.exposure)}")
            if doubt:
                notes.append(
                    f"the scene's dark also served for the white: if the dark level grows with exposure, reflectance "
                    f"is off by up to {doubt:.1%} of its value, which --white-dark would correct"
                )
        elif (white.exposure is None) != (exposure is None):
            notes.append("only one of scene and white states an exposure time, so they are taken to be the same")
        files = [path for reference in (white, dark, white_dark or dark) for path in reference.files]
        return cls(dark.mean, white.mean - (white_dark or dark).mean, white.peak, exposure_ratio, notes, files)


def pixels_first(lines: Array, bands: int) -> Array:
    """Cameras deliver a line as (bands, pixels) or as (pixels, bands); a square one is taken as the second."""
    return lines.swapaxes(-1, -2) if lines.shape[-1] != bands and lines.shape[-2] == bands else lines


def _dark_doubt(white: Array, dark: Array, exposure_ratio: Array) -> float:
    """The usual relative error of white - dark, if all of the dark level were current that grows with exposure."""
    return float(np.nanmedian(np.abs(dark * (exposure_ratio - 1)) / np.maximum(white - dark, 1e-12)))


def _average(blocks: Iterable[Array]) -> tuple[Array, Array]:
    """The mean and the highest count of each cell."""
    total: Any = 0.0
    peak, count = None, 0
    for block in blocks:
        # Sums of 256 counts of 16 bits are exact in float32, which is quicker.
        exact = np.float32 if block.dtype.itemsize <= 2 and len(block) <= 256 else float
        total, count = total + block.sum(axis=0, dtype=exact).astype(float), count + len(block)
        peak = block.max(axis=0) if peak is None else np.maximum(peak, block.max(axis=0))
    return total / count, np.asarray(peak)


def _check_shape(name: str, shape: tuple[int, ...], bands: Bands, width: int | None) -> None:
    if shape != (width or shape[0], bands.count):
        raise StokerError(
            f"{name} is {shape[0]} pixels wide with {shape[1]} bands, and the scene is {width or shape[0]} wide with "
            f"{bands.count}. Give references taken with the same camera, window and binning."
        )


def _check_wavelengths(cube: Cube, bands: Bands) -> None:
    if len(cube.items("wavelength")) == cube.depth:
        own, theirs = cube.bands(), np.full(cube.depth, np.nan)
        theirs[own.positions] = own.axis
        apart = np.abs(theirs[bands.positions] - bands.axis) > band_steps(bands.axis) / 2
        for band in np.flatnonzero(apart)[:1]:
            raise StokerError(
                f"{cube.header} has {theirs[bands.positions[band]]:g} nm where the scene has {bands.axis[band]:g} nm. "
                "Give references taken with the same camera and bands."
            )


def _differ(first: Array | None, second: Array | None) -> bool:
    return first is not None and second is not None and not np.allclose(first, second, rtol=1e-3, atol=0)


def _times(exposure: Any) -> str:
    return " and ".join(f"{time:g}" for time in dict.fromkeys(exposure))
