"""The `.stoker` file: a zip of JSON and NumPy arrays, with a format version and checksums."""

import hashlib
import io
import json
import os
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .errors import StokerError
from .format1 import upgraded
from .parts import Array, Part, decode, encode

FORMAT_VERSION = 2
"""The format of the model files that this release writes."""
MAX_UNPACKED_BYTES = 4 * 2**30


def write_archive(part: Part, path: str | os.PathLike[str]) -> None:
    """Write the file whole or not at all; equal models give equal bytes."""
    arrays: list[Array] = []
    contents = {"model.json": json.dumps(encode(part, arrays), allow_nan=False).encode()}
    for position, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, version=(1, 0), allow_pickle=False)
        contents[f"arrays/{position}.npy"] = buffer.getvalue()
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    manifest = json.dumps({"format": FORMAT_VERSION, "sha256": checksums}, indent=1).encode()

    path = Path(path)
    partial = path.parent / f".{os.urandom(8).hex()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, data in ({"manifest.json": manifest} | contents).items():
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise StokerError(f"Cannot write {path}: {error.strerror}. Check the folder and its free space.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def read_archive(path: str | os.PathLike[str]) -> Any:
    """Read a file that `write_archive` wrote, in today's format. A damaged or newer one is refused by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            version, contents = _verified_contents(archive)
        names = (f"arrays/{position}.npy" for position in range(len(contents) - 1))
        arrays = [_array(contents[name]) for name in names]
        stored = decode(contents["model.json"], arrays)
        return upgraded(stored) if version == 1 and stored.kind == "predictor" else stored
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise StokerError(f"Cannot open the model file {path}: {error.strerror}. Check the path.") from error
    except StokerError as error:
        raise StokerError(f"Cannot load {path}: {error}") from error
    except Exception as error:  # Zip, its codecs, JSON and NumPy each fail in ways of their own.
        raise StokerError(f"{path} is damaged or is not a Stoker model ({error}). Pull or copy it again.") from error


def _verified_contents(archive: zipfile.ZipFile) -> tuple[int, dict[str, bytes]]:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise StokerError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] > FORMAT_VERSION:
        raise StokerError(
            f"it has format {manifest['format']}, and this Stoker reads up to {FORMAT_VERSION}. Upgrade Stoker."
        )
    contents = {name: archive.read(name) for name in manifest["sha256"]}
    for name, data in contents.items():
        if hashlib.sha256(data).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"the checksum of {name} is wrong")
    return manifest["format"], contents


def _array(data: bytes) -> Array:
    """As `np.load`, but quicker on hundreds of small arrays. `frombuffer` cannot make Python objects."""
    start = 10 + int.from_bytes(data[8:10], "little")
    shape, fortran, dtype = _header(data[8:start])
    return np.frombuffer(data, dtype, offset=start).copy().reshape(shape, order="F" if fortran else "C")


@lru_cache(maxsize=1024)
def _header(data: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(data))
