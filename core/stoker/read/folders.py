"""A folder of spectra: one file a scan, or one file a set of replicates.

Files are read in the order of their names, with `S2` before `S10`. Inner folders and files with no spectra are left
out. Scans on a slightly different axis are resampled to the commonest one, and another range is refused.
"""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from stoker.read.findings import Finding
from stoker.read.headers import BLANK_HEADER
from stoker.read.instruments import instrument_kind
from stoker.read.limits import check_limit
from stoker.read.scans import Scans, bands_of
from stoker.read.table import ID_HEADER, Table
from stoker.runtime import StokerError
from stoker.runtime.axes import Resampling, band_steps
from stoker.runtime.spectra import guess_signal


def read_folder(folder: Path, read: Callable[[Path], Scans | Table]) -> Table:
    """Every scan in `folder`, by calling `read` on each file. Raises `StokerError` for no or mixed scans."""
    source = folder.resolve().name
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    check_limit(source, len(paths), "files")
    check_limit(source, sum(path.stat().st_size for path in paths if path.is_file()) / 1e6, "MB")
    files: dict[Path, Scans] = {}
    faults: dict[Path, str] = {}
    for path in sorted(paths, key=_natural_order):
        try:
            if not path.is_file():
                raise StokerError(f"{path.name} is a folder inside the folder.")
            content = read(path)
            files[path] = content if isinstance(content, Scans) else _scans_of(content)
        except StokerError as error:
            faults[path] = str(error)
    if not files:
        why = min(faults.values(), key=lambda fault: "no spectra" in fault, default="It is empty.")
        raise StokerError(f"The folder {source} holds no spectra that can be read. {why}")

    commonest = Counter(scans.axis.tobytes() for scans in files.values()).most_common(1)[0][0]
    typical_path, typical = next(item for item in files.items() if item[1].axis.tobytes() == commonest)
    findings = [
        Finding(f"{source} was read in the order of its {len(files)} files' names. Rows are counted as scans, from 1.")
    ]
    findings += [finding for finding in typical.findings if "--sheet" in finding.message]
    suffixes = {path.suffix.lower() for path in paths if path in files or instrument_kind(b"", path.suffix.lower())}
    findings += [
        Finding(f"{path.name} was left out. {why}", serious=path.suffix.lower() in suffixes and "no spectra" not in why)
        for path, why in faults.items()
    ]
    # A name that every file has, such as "Spectrum 1", names no sample.
    named_inside = len({tuple(scans.samples) for scans in files.values()}) > 1
    samples: list[str] = []
    resampled: list[int] = []
    blocks, names = [], []
    for path, scans in files.items():
        if scans.signal and typical.signal and scans.signal != typical.signal:
            raise StokerError(
                f"{path.name} holds {scans.signal}, and {typical_path.name} {typical.signal}. Export all scans alike."
            )
        x = scans.x
        if scans.axis.tobytes() != commonest:
            try:
                resampling = Resampling(scans.axis, typical.axis, band_steps(typical.axis))
            except StokerError as error:
                raise StokerError(
                    f"{path.name} has {_span(scans)}, and {typical_path.name} has {_span(typical)}. "
                    "Keep one instrument's scans in a folder."
                ) from error
            x = resampling.apply(x)
            if resampling.interpolated.any():
                resampled += range(len(samples) + 1, len(samples) + len(x) + 1)
        blocks.append(x)
        names += [path.name] * len(x)
        findings += [
            Finding(f"{path.name}: {finding.message}", serious=True) for finding in scans.findings if finding.serious
        ]
        if len(x) == 1 and not (scans.samples and named_inside):
            samples.append(path.stem)
        else:
            samples += scans.samples or [f"{path.stem} {number + 1}" for number in range(len(x))]
    if resampled:
        findings.append(Finding(f"Some scans were resampled to the axis of {typical_path.name}.", resampled))
    others = {"file": names}
    if any(scans.others for scans in files.values()):
        rest = pd.concat([pd.DataFrame(dict(scans.others), range(len(scans.x))) for scans in files.values()])
        others = {**rest.to_dict("list"), **others}
    return Scans(typical.axis, np.vstack(blocks), samples, typical.signal, others, findings).table(source)


def _scans_of(table: Table) -> Scans:
    found = bands_of(table)
    if found is None or len(found[0]) < 3:
        raise StokerError("It holds no spectra.")
    bands = table.frame.columns[found[0]]
    for header in table.frame[bands].select_dtypes(exclude=float):
        table = table.as_numbers(header)
    x = table.frame[bands].to_numpy(float)
    others = {header: table.original(header).to_numpy() for header in table.frame.columns.difference(bands, sort=False)}
    header = next((header for header in others if BLANK_HEADER.fullmatch(header) or ID_HEADER.search(header)), None)
    others.pop(header or "", None)
    samples = list(table.text(header)) if header else []
    return Scans(found[1], x, samples, guess_signal(x[:0], table.frame.columns), others, table.findings)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]


def _span(scans: Scans) -> str:
    return f"{len(scans.axis)} bands from {scans.axis[0]:g} to {scans.axis[-1]:g} nm"
