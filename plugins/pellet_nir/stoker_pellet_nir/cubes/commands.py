"""The commands `extract` and `map`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from stoker.cli.output import ForceOption, JsonOption, ModelArgument, note, print_json, print_table, say

_SHOWN_OBJECTS = 40

White = Annotated[Path | None, typer.Option(metavar="FILE", help="The white reference, if not beside the cube.")]
Dark = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The dark reference, or 0 if the camera has subtracted it.")
]
WhiteDark = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A dark reference for a white of another exposure time.")
]
Panel = Annotated[
    str | None, typer.Option(metavar="R|FILE", help="The white panel's reflectance (1), or a table of it by nm.")
]
BackgroundOption = Annotated[
    str | None, typer.Option(metavar="auto|dark|bright|none", help="What the pellets lie on; none keeps every pixel.")
]
Threshold = Annotated[
    str | None, typer.Option(metavar="auto|R", help="The mean reflectance between pellets and background.")
]
MinPixels = Annotated[int | None, typer.Option(metavar="N", help="Leave out objects of fewer pixels (25).")]
Trim = Annotated[int | None, typer.Option(metavar="N", help="Leave N pixels of each rim out of its pellet (0).")]
Split = Annotated[bool | None, typer.Option("--split/--no-split", help="Separate pellets that touch (yes).")]


def extract_command(
    context: typer.Context,
    cubes: Annotated[list[Path], typer.Argument(metavar="CUBE", help="ENVI files, captures or folders of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="CSV or xlsx; standard output without it.")
    ] = None,
    white: White = None,
    dark: Dark = None,
    white_dark: WhiteDark = None,
    panel: Panel = None,
    background: BackgroundOption = None,
    threshold: Threshold = None,
    min_pixels: MinPixels = None,
    trim: Trim = None,
    split: Split = None,
    bands: Annotated[str | None, typer.Option(metavar="LOW-HIGH", help="Keep only this range, in nm.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the mean spectrum of each pellet in hyperspectral cubes, ready to train on."""
    from stoker.write import write_table

    from .mean_spectra import extract

    table = extract(cubes, output, bands=None if bands is None else _range(bands), **_shared_options(context))
    for text in table.attrs["notes"]:
        note(text)
    if as_json:
        print_json({"objects": table.to_dict("records"), "notes": table.attrs["notes"]})
    elif output is None:
        write_table(table)
    note(f"Pellets: {len(table)}. Captures: {table['sample'].nunique()}." + (f" Wrote {output}" if output else ""))


def map_command(
    context: typer.Context,
    model: ModelArgument,
    cube: Annotated[Path, typer.Argument(metavar="CUBE", help="An ENVI file or a capture folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    white: White = None,
    dark: Dark = None,
    white_dark: WhiteDark = None,
    panel: Panel = None,
    background: BackgroundOption = None,
    threshold: Threshold = None,
    min_pixels: MinPixels = None,
    trim: Trim = None,
    split: Split = None,
    limits: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Give each pellet a class by these limits.")
    ] = None,
    pictures: Annotated[bool, typer.Option(help="Draw a PNG for each target.")] = True,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Map a model's targets over a hyperspectral cube, and list its pellets.

    Pellets are cut out with the settings of the model's training spectra, unless an option says otherwise.
    """
    from stoker.schema.grades import lot_summary

    from .maps import map_cube

    maps = map_cube(model, cube, output, limits=limits, pictures=pictures, **_shared_options(context))
    for text in maps.notes:
        note(text)
    if as_json:
        objects = maps.objects.to_dict("records")
        print_json({"objects": objects, **maps.objects.attrs, "files": maps.files, "notes": maps.notes})
        return
    labels = {column.name: column.label for column in maps.targets}
    columns = ["object", "line", "column", "pixels", *labels, "in_domain", *(["class"] if limits else [])]
    shown = maps.objects[columns].head(_SHOWN_OBJECTS)
    if len(shown):
        print_table(shown.rename(columns=labels).astype({"in_domain": str}).to_dict("records"))
    if len(maps.objects) > len(shown):
        say(f"... and {len(maps.objects) - len(shown):,} more")
    if limits:
        say(lot_summary(maps.objects.attrs["lot"]))
    say(f"Wrote {', '.join(path.name for path in maps.files.values())} to {output}")


def _shared_options(context: typer.Context) -> dict[str, Any]:
    names = ("white", "dark", "white_dark", "panel", "background", "threshold", "min_pixels", "trim", "split")
    return {name: context.params[name] for name in names}


def _range(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*[-–:,]\s*(\d+(?:\.\d+)?)\s*(?:nm)?\s*", text)
    if not found:
        raise typer.BadParameter(f"give a range in nm, such as 950-1650, not {text!r}", param_hint="--bands")
    return float(found[1]), float(found[2])
