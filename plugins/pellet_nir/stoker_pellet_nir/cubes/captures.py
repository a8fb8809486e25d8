"""Finding scenes, and the white and dark references that lie beside them.

In `NAME/capture/` they are `WHITEREF_NAME`, `DARKREF_NAME` and `WHITEDARKREF_NAME`. Elsewhere they are the folder's one
file named `white` or `white_reference…`, and one such dark.
"""

import re
from pathlib import Path

from stoker.runtime import StokerError

from .envi import Location, find_header, read_header

ROLES = {"white": "white", "dark": "dark", "white_dark": "whitedark"}
_REFERENCE = re.compile(r"(whitedark|white|dark)(?:[ _-]?ref(?:erence)?(?![a-z])[ _-]?(.*))?")


def find_scenes(given: Location) -> list[Path]:
    """The headers of a file, of a capture folder, of a folder of cubes or of a folder of captures."""
    path = Path(given)
    if not path.exists():
        raise StokerError(f"There is no file or folder {path}. Name an ENVI header (.hdr) or a capture folder.")
    if not path.is_dir():
        return [find_header(path)]
    scenes = _scenes_in(path / "capture")
    if not scenes:
        scenes = _scenes_in(path) + [scene for inner in sorted(path.glob("*/capture")) for scene in _scenes_in(inner)]
    if not scenes:
        raise StokerError(f"{path} holds no ENVI header (.hdr) of a scene. Name the header or its capture folder.")
    return scenes


def find_scene(given: Location) -> Path:
    scenes = find_scenes(given)
    if len(scenes) > 1:
        raise StokerError(f"{given} holds {len(scenes)} cubes. Name one of them, such as {scenes[0]}.")
    return scenes[0]


def find_references(scene: Path) -> dict[str, Path]:
    """By role: `WHITEREF_NAME` and its like, or else the folder's only `white` or `white_reference`."""
    headers = _headers(scene.parent)
    names = {capture_name(header).lower() for header in headers}
    own = capture_name(scene).lower()
    matches = [(header, _REFERENCE.fullmatch(capture_name(header).lower())) for header in headers]
    found = {}
    for role, word in ROLES.items():
        owners = {header: match[2] for header, match in matches if match and match[1] == word}
        named = [header for header, owner in owners.items() if owner == own]
        shared = [header for header, owner in owners.items() if owner not in names and header.name != scene.name]
        if len(named or shared) == 1:
            found[role] = (named or shared)[0]
    return found


def capture_name(header: Path) -> str:
    return re.sub(r"\.(bil|bip|bsq|raw|img|dat)$", "", header.stem, flags=re.IGNORECASE)


def _headers(folder: Path) -> list[Path]:
    # A name that starts with a dot is a hidden metadata file, such as macOS leaves on a memory stick.
    return sorted(path for path in folder.glob("*.[hH][dD][rR]") if not path.name.startswith("."))


def _scenes_in(folder: Path) -> list[Path]:
    others = [header for header in _headers(folder) if not _REFERENCE.fullmatch(capture_name(header).lower())]
    # A camera's software may save a calibrated copy of a scene, which is no second sample.
    copies = {f"reflectance_{capture_name(header).lower()}" for header in others}
    others = [header for header in others if capture_name(header).lower() not in copies]
    return [header for header in others if header.stem != "maps" or "wavelength" in read_header(header)]
