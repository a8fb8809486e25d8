"""A model's targets at every pixel of a cube, and a row for each pellet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

import stoker
from stoker.runtime import Array, Column, Predictor, StokerError
from stoker.schema.grades import Limits
from stoker.write import check_replaceable, overwriting, refuse_overwrite, replacing, write_table
from stoker.write.ownership import is_unrecorded_output

from .captures import find_scene
from .envi import Cube, Location, header_text, write_lines
from .pixels import PixelModel, spectrum_of
from .references import Source
from .regions import reading_order
from .scanner import Pellet
from .scenes import Scene
from .settings import Choices, Settings, training_settings

_PELLETS_AT_ONCE = 512
_GEOREFERENCE = ("map info", "coordinate system string")


@dataclass(frozen=True)
class Maps:
    """What `map_cube` found. `maps["ash"]` is that target's (lines, pixels), with NaN for background."""

    targets: Sequence[Column]
    objects: pd.DataFrame
    """A row for each pellet, as in `objects.csv`."""
    notes: list[str]
    files: dict[str, Path] = field(default_factory=dict)
    """What was written: "objects", "maps", and each target's picture under "NAME.png"."""
    values: Array | None = field(default=None, repr=False)
    """(lines, pixels, targets), unless they went to a folder."""

    def __getitem__(self, target: str) -> Array:
        t = {column.name: t for t, column in enumerate(self.targets)}[target]
        if self.values is not None:
            return self.values[:, :, t]
        return np.concatenate([block[:, :, t].copy() for block in Cube(self.files["maps"]).read()])


def map_cube(
    model: Predictor | Location,
    cube: Location,
    output: Location | None = None,
    *,
    white: Source | None = None,
    dark: Source | None = None,
    white_dark: Source | None = None,
    limits: Location | None = None,
    pictures: bool = True,
    overwrite: bool = False,
    **choices: Unpack[Choices],
) -> Maps:
    """Predict a model's targets at every pixel of a cube, and return the maps with a table of the pellets.

    Args:
        model: A model of spectra, or what `stoker.load` takes.
        cube: An ENVI file or a capture folder.
        output: A folder to stream the maps to. Without it they are kept in memory.
        white, dark, white_dark, overwrite, **choices: As in `extract`. Settings default to the training spectra's.
        limits: A TOML file of classes. Each pellet then gets a `class`, and `objects.attrs["lot"]` counts them.
        pictures: Whether to draw a PNG for each target in `output`.

    Raises:
        StokerError: The cube, a reference or a setting cannot be used, or the cube lacks the model's bands.
    """
    model, settings, notes = prepare(model, choices)
    classes = None if limits is None else Limits.read(limits, model.targets)
    scene = Scene(find_scene(cube), {"white": white, "dark": dark, "white_dark": white_dark}, settings)
    try:
        pixels = PixelModel(model, scene.radiometry.bands)
    except StokerError as error:
        lost = scene.cube.depth - len(scene.radiometry.bands.axis)
        cause = f" Bands left out as bad, saturated or unlit: {lost}." if lost else ""
        raise StokerError(f"{scene.cube.header}: {error}{cause}") from None
    tables: list[dict[str, Array]] = []
    files, values = {}, None
    if output is None:
        values = np.concatenate(list(_blocks(scene, pixels, tables)))
        objects = _numbered(tables, model, classes)
    else:
        files = _output_files(Path(output), pixels.names if pictures else [])
        with overwriting(overwrite or is_unrecorded_output(files["maps"])):
            for path in (*files.values(), files["maps"].with_suffix(".raw")):
                refuse_overwrite(path, *scene.files, choices.get("panel"), limits)
                check_replaceable(path)
            objects = _write(scene, pixels, files, classes)
    notes += [*scene.notes, *pixels.notes, *(classes.notes if classes else ())]
    if objects.empty:
        notes.append("found no pellet")
    elif outside := (~objects["in_domain"]).sum():
        notes.append(f"objects outside the model's domain, whose values cannot be trusted: {outside} of {len(objects)}")
    return Maps(model.targets, objects, notes, files, values)


def prepare(model: Predictor | Location, choices: Choices) -> tuple[Predictor, Settings, list[str]]:
    """The model, its extraction settings with these choices over them, and a note on where they came from."""
    predictor = model if isinstance(model, Predictor) else stoker.load(model)
    spectrum_of(predictor)
    known = training_settings(predictor)
    trained = Settings().changed(known or {})
    settings = trained.changed(choices)
    if known is None:
        return predictor, settings, []
    if mixed := [name for name in Choices.__annotations__ if name not in known]:
        return predictor, settings, [f"extracted with {settings}; the training spectra differed in {', '.join(mixed)}"]
    if settings == trained:
        return predictor, settings, [f"extracted as the training spectra were: {settings}"]
    return predictor, settings, [f"extracted with {settings}, where the training spectra had {trained}"]


def _blocks(scene: Scene, pixels: PixelModel, tables: list[dict[str, Array]]) -> Iterator[Array]:
    """Yield the maps in blocks of lines, and add the pellets' rows to `tables` along the way."""
    waiting: list[Pellet] = []
    for values, pellets in scene.scan(pixels):
        waiting += pellets
        if len(waiting) >= _PELLETS_AT_ONCE:
            tables.append(pixels.objects(waiting))
            waiting = []
        yield values
    if waiting or not tables:
        tables.append(pixels.objects(waiting))


def _numbered(tables: list[dict[str, Array]], model: Predictor, classes: Limits | None) -> pd.DataFrame:
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    order = reading_order(zip(*(columns[name].tolist() for name in ("line", "column", "pixels")), strict=True))
    objects = pd.DataFrame({"object": np.arange(1, len(order) + 1)} | {k: v[order] for k, v in columns.items()})
    objects.attrs["units"] = {column.name: column.unit for column in model.targets}
    objects.attrs["bases"] = {column.name: column.basis for column in model.targets}
    return classes.grade(objects) if classes else objects


def _output_files(folder: Path, pictured: list[str]) -> dict[str, Path]:
    if folder.is_file():
        raise StokerError(f"{folder} is a file. Name a folder for the maps.")
    files = {"objects": folder / "objects.csv", "maps": folder / "maps.hdr"}
    for name in pictured:
        stem = re.sub(r"[^\w-]+", "_", name)[:80].strip("_") or "target"
        while any(path.name.lower() == f"{stem.lower()}.png" for path in files.values()):
            stem += "_"
        files[f"{name}.png"] = folder / f"{stem}.png"
    return files


def _write(scene: Scene, pixels: PixelModel, files: dict[str, Path], classes: Limits | None) -> pd.DataFrame:
    """No earlier file is replaced until all the new ones are whole."""
    cube, targets = scene.cube, pixels.model.targets
    shape, tables = (cube.lines, cube.width, len(targets)), list[dict[str, Array]]()
    fields = {
        "description": ["Predicted by Stoker for each pixel. The background is NaN."],
        "band names": [re.sub(r"[,{}\s]+", " ", column.label) for column in targets],
        "data ignore value": "NaN",
    } | {key: [cube.fields[key]] for key in _GEOREFERENCE if cube.fields.get(key)}
    with ExitStack() as stack:
        temporary = {key: stack.enter_context(replacing(path)) for key, path in files.items()}
        data = stack.enter_context(replacing(files["maps"].with_suffix(".raw")))
        with data.open("wb") as file:
            for values in _blocks(scene, pixels, tables):
                write_lines(file, values, "f4")
        temporary["maps"].write_text(header_text(shape, "f4", fields), encoding="utf-8")
        objects = _numbered(tables, pixels.model, classes)
        write_table(objects, temporary["objects"])
        if paths := [path for key, path in temporary.items() if key.endswith(".png")]:
            from .pictures import draw_maps

            draw_maps(data, shape, objects, scene.name, zip(targets, paths, strict=True))
    return objects
