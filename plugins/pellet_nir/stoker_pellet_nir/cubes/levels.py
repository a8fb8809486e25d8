"""The header fields that set how large a cube's numbers are: gains, offsets, scale factors and exposure times.

A cube is calibrated already, and `--panel` is not applied, if its values run from 0 to 1 or it has a `reflectance scale
factor` or `data reflectance gain values`. Exposure times are read from `tint`, `tint1`, `tint2`, `shutter`, `exposure`,
`exposure time` or `integration time`, also in the description or a comment.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from stoker.runtime import Array, StokerError

from .envi import Cube

_MILLISECONDS = {"s": 1e3, "m": 1.0, "u": 1e-3}
_TIME_UNIT = r"(?:milli|micro|[mu]|[^ -~\s]{1,2})?s(?:ec(?:ond)?s?)?(?![a-z])"
_START = r"(?:^|[{,;])[ \t]*"
_NUMBER = r"[ \t]*[=:][ \t{]*(?P<value>-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_EXPOSURE = re.compile(
    rf"{_START}(?:tint|itime|(?:shutter|exposure|integration|(?:int|exp)\.?(?=[ _]?time))(?:[ _]?(?:time|speed))?)"
    rf"[ _]?[(\[]?(?P<before>{_TIME_UNIT})?[)\]]?{_NUMBER}[ \t]*(?P<after>{_TIME_UNIT})?",
    re.IGNORECASE | re.MULTILINE,
)
_CAMERA_SETTING = re.compile(
    rf"{_START}(?P<name>(?:(?:analog|digital|sensor|camera)[ _]?)?gain(?: ?[(\[]\w+[)\]])?|x start|bit depth"
    rf"|reflectance scale factor){_NUMBER}",
    re.IGNORECASE | re.MULTILINE,
)
_DEFAULTS = {"gain values": 1.0, "offset values": 0.0}


@dataclass(frozen=True)
class Scaling:
    """A stored number stands for `number * gain + offset`. Each is one number, or one for each band."""

    gain: Array | float = 1.0
    offset: Array | float = 0.0
    is_reflectance: bool = False
    """Whether the header says that the result is reflectance."""

    @classmethod
    def of(cls, cube: Cube) -> Self:
        """What the header of `cube` states. Raises `StokerError`, naming the field, if that cannot be applied."""
        direct = any(cube.items(f"data reflectance {key}") for key in _DEFAULTS)
        prefix = "data reflectance" if direct else "data"
        gain, offset = (cube.by_band(f"{prefix} {key}", default) for key, default in _DEFAULTS.items())
        used = cube.by_band("bbl", 1) != 0
        if (gain[used] <= 0).any():
            raise StokerError(f"{cube.header} has '{prefix} gain values' of 0 or less. Mark those bands in 'bbl'.")
        factor = next(iter(cube.numbers("reflectance scale factor")), None)
        if factor is not None and not factor > 0:
            raise StokerError(f"{cube.header} has a reflectance scale factor of {factor:g}. Correct or remove it.")
        # A gain of 0.0001 beside a factor of 10,000 says one thing twice.
        divisor = 1.0 if factor is None or np.allclose(gain[used] * factor, 1) else factor
        if direct and divisor != 1:
            raise StokerError(
                f"{cube.header} has both 'data reflectance gain values' and a 'reflectance scale factor', and they "
                "disagree. Remove the one that does not apply."
            )
        return cls(np.where(used, gain, 1) / divisor, offset / divisor, direct or factor is not None)

    @property
    def zero(self) -> Array | float:
        """The stored number that stands for 0."""
        return -self.offset / self.gain


def check_same_levels(reference: Cube, scene: Cube) -> None:
    """Raise `StokerError` if the headers state gains or offsets that would not cancel in a ratio of the two cubes."""
    ours, theirs = _camera_settings(reference), _camera_settings(scene)
    differing = [name for name in ours if ours[name] != theirs.get(name, ours[name])]
    for key, default in _DEFAULTS.items():
        if not np.allclose(reference.by_band(f"data {key}", default), scene.by_band(f"data {key}", default), atol=0):
            differing.append(f"data {key}")
    if differing:
        raise StokerError(
            f"{reference.header} and {scene.header} differ in '{differing[0]}'. "
            "Give references that were taken and saved with the scene's settings."
        )


def exposure_of(cube: Cube, like: Cube | None = None) -> Array | None:
    """The exposure time of each band of `cube`, in its header's own unit, or in that of `like` if both state one."""
    # A camera with two sensors states a time and a range of bands for each.
    times = np.zeros(cube.depth)
    for sensor in "12":
        time, rows = cube.numbers(f"tint{sensor}"), cube.numbers(f"vimg{sensor}")
        if len(time) == 1 and len(rows) == 2:
            times[int(rows[0]) - 1 : int(rows[1])] = time[0]
    if not times.all():
        times[:], unit = _stated_exposure(cube)
        wanted = _stated_exposure(like)[1] if like else None
        times *= unit / wanted if unit and wanted else 1
    return times if (times > 0).all() else None


def _stated_exposure(cube: Cube) -> tuple[float, float | None]:
    """The time, or 0, and its unit in milliseconds. A field goes before a comment."""
    found = min(_EXPOSURE.finditer(cube.text), key=lambda match: ";" in match[0], default=None)
    if found is None:
        return 0.0, None
    unit = (found["before"] or found["after"] or "").lower().replace("micro", "u")
    return _value(found), _MILLISECONDS.get(unit[0], _MILLISECONDS["u"]) if unit else None


def _camera_settings(cube: Cube) -> dict[str, float]:
    return {match["name"].lower(): _value(match) for match in _CAMERA_SETTING.finditer(cube.text)}


def _value(match: re.Match[str]) -> float:
    return float(match["value"].replace(",", "."))
