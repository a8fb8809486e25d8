"""Extracting and mapping simulated hyperspectral cubes, beside plain scripts on NumPy, chemotools and scikit-image.

python benchmarks/cubes.py [--previous PYTHON]

`--previous` names the Python of an environment with Stoker 0.1.0, whose conveyor is then timed too.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

LINES, WIDTH, BANDS = 497, 320, 256
PEER = "NumPy + chemotools"


def plain_reflectance(capture: Path) -> np.ndarray:
    """(lines, pixels, bands)"""
    scene, white, dark = (
        np.fromfile(capture / "capture" / f"{prefix}{capture.name}.raw", "<u2").reshape(-1, BANDS, WIDTH)
        for prefix in ("", "WHITEREF_", "DARKREF_")
    )
    white, dark = white.mean(axis=0), dark.mean(axis=0)
    return ((scene - dark) / (white - dark)).transpose(0, 2, 1)


def plain_values(spectra: np.ndarray, equation: np.ndarray) -> np.ndarray:
    from chemotools.scatter import StandardNormalVariate

    return StandardNormalVariate().fit_transform(spectra.reshape(-1, BANDS)) @ equation[:-1] + equation[-1]


def plain_foreground(capture: Path, equation: np.ndarray) -> np.ndarray:
    cube = plain_reflectance(capture)
    return plain_values(cube[cube.mean(axis=2) > 0.25], equation)


def plain_objects(cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The foreground, and each object's mean spectrum."""
    from skimage.filters import threshold_otsu
    from skimage.measure import label, regionprops
    from sklearn.decomposition import PCA

    scores = cube @ PCA(1).fit(cube[::8].reshape(-1, BANDS)).components_[0]
    mask = scores > threshold_otsu(scores)
    return mask, np.array([cube[region.slice][region.image].mean(axis=0) for region in regionprops(label(mask))])


def plain_script(job: str, capture: Path, output: Path) -> None:
    """What `stoker extract` and `stoker map` do, without their checks."""
    cube = plain_reflectance(capture)
    mask, means = plain_objects(cube)
    if job == "extract":
        np.savetxt(output / "plain-spectra.csv", means, delimiter=",")
        return
    from matplotlib.figure import Figure

    equation = np.load(output / "equation.npy")
    maps = np.full((*mask.shape, equation.shape[1]), np.nan, dtype="f4")
    maps[mask] = plain_values(cube[mask], equation)
    maps.tofile(output / "plain.raw")
    np.savetxt(output / "plain.csv", plain_values(means, equation), delimiter=",")
    for t in range(equation.shape[1]):
        figure = Figure((7, 8), 120)
        figure.colorbar(figure.subplots().imshow(maps[:, :, t]), label=f"target {t}")
        figure.savefig(output / f"plain{t}.png")


def camera(capture: Path) -> tuple[list[np.ndarray], Path, Path]:
    """A capture's lines, and its white and dark references."""
    from stoker_pellet_nir.cubes import Cube

    white, dark, scene = (capture / "capture" / f"{kind}{capture.name}.hdr" for kind in ("WHITEREF_", "DARKREF_", ""))
    return [line.copy(order="K") for block in Cube(scene).read() for line in block], white, dark


def conveyor_seconds(model: object, capture: Path) -> float:
    """The time to push a capture's lines. Setting the conveyor up is not counted, since it is done once a shift."""
    from timing import best_time

    from stoker_pellet_nir.cubes import Conveyor

    lines, white, dark = camera(capture)
    conveyors = [Conveyor(model, white=white, dark=dark) for _ in range(3)]
    return best_time(lambda: list(map(conveyors.pop().push, lines)), len(conveyors))


def errors(model: object, folder: Path) -> list[float]:
    """Each target's RMSE on new pellets."""
    import pandas as pd

    new = pd.read_csv(folder / "new.csv")
    predicted = model.predict(new)
    return [float(np.sqrt(np.mean((predicted[header.split()[0]] - new[header]) ** 2))) for header in new.columns[1:5]]


def previous_release(capture: Path, folder: Path) -> None:
    """Run by the other Python: its own default model, from the same table."""
    import stoker

    model = stoker.train("pellet_nir", folder / "table.csv", register=False, workers=1).model
    print(json.dumps([stoker.__version__, conveyor_seconds(model, capture), errors(model, folder)]))


def default_conveyor(model: object, capture: Path, folder: Path, previous: str | None) -> object:
    from timing import Comparison

    job, ours = f"Conveyor, {LINES} lines, default blend", conveyor_seconds(model, capture)
    if not previous:
        return Comparison(job, ours, remark=f"{LINES / ours:.0f} lines/s")
    done = subprocess.run([previous, __file__, "previous", capture, folder], stdout=subprocess.PIPE, check=True)
    version, theirs, their_errors = json.loads(done.stdout.splitlines()[-1])
    ratio = np.exp(np.log(np.divide(errors(model, folder), their_errors)).mean())
    remark = f"{LINES / ours:.0f} against {LINES / theirs:.0f} lines/s; the RMSE on new pellets is {ratio:.2f} of its"
    return Comparison(job, ours, f"Stoker {version}", theirs, remark)


def run(previous: str | None = None) -> list:
    # The plain scripts run from this file too, and must not pay for these imports.
    from timing import STOKER, Comparison, best_time, command

    import stoker
    from stoker_pellet_nir.cubes import Cube, extract, map_cube, simulate_capture
    from stoker_pellet_nir.simulator import example

    table, options = example(140, 0), {"register": False, "workers": 1}
    linear = stoker.train(
        "pellet_nir", table, families="pls", tune=False, space={"pls": {"pretreatment": "snv"}}, **options
    ).model
    default = stoker.train("pellet_nir", table, **options).model
    regression = linear.members[0].form.form
    equation = np.vstack([regression.coefficients, regression.intercept])
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        small, usual, long = captures = [folder / f"lines{lines}" for lines in (62, LINES, 10 * LINES)]
        for capture in captures:
            simulate_capture(capture, int(capture.name.removeprefix("lines")))
        linear.save(folder / "linear.stoker")
        np.save(folder / "equation.npy", equation)
        table.to_csv(folder / "table.csv", index=False)
        example(1000, 1).to_csv(folder / "new.csv", index=False)

        def compare(job, ours, peer, theirs, remark="", repeats=7):
            rows.append(Comparison(job, best_time(ours, repeats), peer, best_time(theirs, min(repeats, 3)), remark))

        def plain(capture):
            return lambda: plain_values(plain_reflectance(capture), equation)

        maps = map_cube(linear, usual).values
        inside = np.isfinite(maps[:, :, 0])
        pixels = plain_reflectance(usual)[inside]
        error = (np.abs(maps[inside] - linear.values(pixels)) / np.ptp(linear.evidence.y, axis=0)).max()
        remark = f"{inside.mean():.0%} is pellet; differs from predict by {error:.0e} of a target's range at most"
        compare("Map 62 × 320 × 256, SNV and PLS", lambda: map_cube(linear, small), PEER, plain(small))
        compare("Map 497 × 320 × 256, SNV and PLS", lambda: map_cube(linear, usual), PEER, plain(usual), remark)
        seconds, peer_seconds = rows[-1].seconds, rows[-1].peer_seconds
        masked = best_time(lambda: plain_foreground(usual, equation), 3)
        rows.append(Comparison("The same", seconds, f"{PEER}, pellets only", masked))
        whole = best_time(lambda: map_cube(linear, usual, background="none"))
        rows.append(Comparison("The same, background too", whole, PEER, peer_seconds))
        streamed = [
            best_time(lambda capture=capture: map_cube(linear, capture, folder / "out", pictures=False), 3)
            for capture in (usual, long)
        ]
        growth = f"{streamed[1] / streamed[0]:.1f} times the time of 497 lines"
        rows.append(Comparison("Map 4,970 × 320 × 256 to disk", streamed[1], remark=growth))
        compare(
            "Map 497 × 320 × 256, default blend",
            lambda: map_cube(default, usual),
            "NumPy + Model.values, pellets only",
            lambda: default.values(plain_reflectance(usual)[inside]),
            repeats=3,
        )
        compare(
            "Extract 497 × 320 × 256",
            lambda: extract(usual),
            "NumPy + scikit-image",
            lambda: plain_objects(plain_reflectance(usual)),
        )

        lines, white, dark = camera(usual)
        top, bottom = (next(Cube(path).read()).mean(axis=0) for path in (white, dark))
        ours = conveyor_seconds(linear, usual)
        theirs = best_time(lambda: [plain_values((line - bottom) / (top - bottom), equation) for line in lines], 3)
        rows.append(Comparison("Conveyor, 497 lines, SNV and PLS", ours, PEER, theirs, f"{LINES / ours:.0f} lines/s"))
        rows.append(default_conveyor(default, usual, folder, previous))

        for capture in captures:
            size, repeats = capture.name.removeprefix("lines"), 1 if capture == long else 2
            for job, arguments in (
                ("map", [folder / "linear.stoker", capture, "-o", folder / "out"]),
                ("extract", [capture, "-o", folder / "spectra.csv"]),
            ):
                ours, megabytes = command(STOKER, job, *arguments, repeats=repeats)
                if job == "extract" and capture == long:  # The script would take 7 GB again.
                    rows.append(Comparison(f"`stoker {job}`, {size} lines", ours, megabytes=megabytes))
                    continue
                theirs, peak = command(sys.executable, __file__, job, capture, folder, repeats=repeats)
                remark = f"the script peaks at {peak:,.0f} MB"
                rows.append(
                    Comparison(f"`stoker {job}`, {size} lines", ours, "plain script", theirs, remark, megabytes)
                )
    return rows


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["map" | "extract" as job, capture, output]:
            plain_script(job, Path(capture), Path(output))
        case ["previous", capture, folder]:
            previous_release(Path(capture), Path(folder))
        case _:
            from timing import show

            parser = argparse.ArgumentParser(description=__doc__)
            parser.add_argument("--previous", metavar="PYTHON")
            show(run(**vars(parser.parse_args())))
