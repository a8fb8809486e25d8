"""Joining a laboratory's values to spectra by sample, and never by position.

Without `--sample`, the one pair of id columns that agree is used. Case and leading zeros do not matter, and scans named
`S12_1` and `S12_2` join `S12` as replicates. If both files have a column `object` or `pellet`, they join by that too.
Several rows for one sample are averaged, and give the laboratory's error, SEL.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from stoker.read.findings import Finding, listed
from stoker.read.headers import BLANK_HEADER
from stoker.read.table import ID_HEADER, Table
from stoker.runtime import StokerError
from stoker.runtime.parts import Array

_OBJECT_HEADER = re.compile(r"(?:object|pellet|particle|kernel)(?:[ _.-]?(?:id|no|nr|number|#)\.?)?", re.IGNORECASE)


def join_reference(scans: Table, reference: Table, sample: str | None) -> Table:
    """Join a laboratory's values to spectra.

    Args:
        scans: The spectra, one row a scan.
        reference: The laboratory's table. A sample's repeated values are averaged, and kept in `duplicates`.
            If both tables number the objects of a sample, such as the pellets of a tray, each gets its own values.
        sample: The header of the sample ids in either table, or None to find the pair of columns that agree.

    Returns:
        `scans` with the reference's columns, and findings on the rows that found no partner.

    Raises:
        StokerError: No pair of id columns agrees, or two pairs do.
    """
    left, right = _id_columns(scans, reference, sample)
    given, known = scans.text(left), reference.text(right)
    matches = _match(given, known)
    ids = np.array([matches.get(text, text) for text in given], dtype=object)
    header = right if BLANK_HEADER.fullmatch(left) or (sample and _named(reference, sample)) else left
    header = "sample" if BLANK_HEADER.fullmatch(header) else header
    findings = [*scans.findings, *(_from_reference(finding, reference.source) for finding in reference.findings)]
    findings += _join_findings(scans, reference, given, known, matches)

    objects = _object_columns(scans, reference, left, right)
    values = reference.frame.drop(columns=[right, *objects[1:]])
    own, theirs = (
        np.array([_id_key(text) for text in table.text(objects[side])] if objects else [""] * len(table.rows), object)
        for side, table in enumerate((scans, reference))
    )
    partners = [matches.get(text) for text in given]
    by_key = values.groupby([known, theirs], sort=False)
    numeric = values.select_dtypes(float).columns
    means = by_key.first().assign(**by_key[numeric].mean())
    # A row that names no object holds the values of its whole sample.
    joined, whole = (
        means.reindex(list(zip(partners, keys, strict=True))).set_axis(scans.frame.index)
        for keys in (own, [""] * len(own))
    )
    joined = joined.where(joined.notna(), whole)
    pairs = list(zip(known, theirs, strict=True))
    if objects:
        findings += _object_findings(scans, reference, objects[1], list(zip(partners, own, strict=True)), pairs)
    duplicates: dict[str, dict[str, list[float]]] = {}
    scanned = pd.Index(known).isin(ids[ids != ""])
    for name in numeric:
        repeated = np.flatnonzero(values[name].notna() & (by_key[name].transform("count") > 1) & scanned)
        lists: dict[tuple[str, str], list[float]] = {}
        for row, value in zip(repeated.tolist(), values[name].iloc[repeated].tolist(), strict=True):
            lists.setdefault(pairs[row], []).append(value)
        if lists:
            duplicates[name] = {text: found for (text, _), found in lists.items()}
    if duplicates:
        count = len({text for samples in duplicates.values() for text in samples})
        findings.append(Finding(f"{count} samples have repeated values in {reference.source}, which were averaged."))
    for name, cells in reference.unreadable.items():
        if name in values:
            shown = ", ".join(f"{text!r} in row {row}" for row, text in list(cells.items())[:5])
            message = f"In {reference.source}, {name!r} has cells that are not numbers, and were read as gaps: {shown}."
            findings.append(Finding(message))

    frame = scans.frame.rename(columns={left: header}) if header == left or header not in scans.frame else scans.frame
    frame = frame.assign(**{header: pd.array(ids, dtype="str")})
    frame[header] = frame[header].replace("", None)
    joined = joined.drop(columns=header, errors="ignore")
    if shared := [name for name in joined if name in frame]:
        findings.append(
            Finding(f"Both files have {', '.join(map(repr, shared))}; the values of {reference.source} were used.")
        )
    replaced = {left, header, *joined}
    return replace(
        scans,
        frame=pd.concat([frame.drop(columns=shared), joined], axis=1),
        findings=findings,
        unreadable={name: cells for name, cells in scans.unreadable.items() if name not in replaced},
        headings={**scans.headings, **reference.headings},
        duplicates=duplicates,
        sample=header,
        raw={name: cells for name, cells in scans.raw.items() if name not in replaced},
    )


def _id_columns(scans: Table, reference: Table, sample: str | None) -> tuple[str, str]:
    """The pair of columns that name the samples: those that `sample` names, or else the pair whose ids agree."""
    named = [_named(table, sample) if sample else [] for table in (scans, reference)]
    if sample and not any(named):
        raise StokerError(
            f"Neither {scans.source} nor {reference.source} has a column {sample!r}. Give --sample one of: "
            f"{', '.join(map(repr, dict.fromkeys([*scans.frame.columns[:8], *reference.frame.columns[:8]])))}."
        )
    lefts, rights = (found or _likely_ids(table) for found, table in zip(named, (scans, reference), strict=True))
    for headers, table in ((lefts, scans), (rights, reference)):
        if not headers:
            raise StokerError(
                f"{table.source} has no column that names the samples, and laboratory values are never joined by "
                f"position. Give both files a column {sample or 'sample'!r} with the same names, and use --sample."
            )
    joins = {(left, right): _match(scans.text(left), reference.text(right)) for left in lefts for right in rights}
    (left, right), *others = sorted(joins, key=lambda pair: -len(joins[pair]))
    if not joins[left, right]:
        raise StokerError(
            f"No sample in {scans.source} ({left!r}: {_first_ids(scans.text(left))}) is in {reference.source} "
            f"({right!r}: {_first_ids(reference.text(right))}). Use the same names in both, and give --sample."
        )
    for rival in others[:1]:
        if rival[0] != left and rival[1] != right and len(joins[rival]) > len(joins[left, right]) / 2:
            raise StokerError(
                f"{scans.source} and {reference.source} could be joined by {right!r} or by {rival[1]!r}. "
                f"Choose with --sample."
            )
    return left, right


def _object_columns(scans: Table, reference: Table, left: str, right: str) -> list[str]:
    """The column of each table that tells a sample's objects apart; none unless both have one."""
    found = [
        [header for header in table.frame.columns if header != taken and _OBJECT_HEADER.fullmatch(header)]
        for table, taken in ((scans, left), (reference, right))
    ]
    for ours, theirs in product(*found):
        numbered = reference.frame[theirs].dtype == float and reference.frame[theirs].notna().any()
        if set(map(_id_key, scans.text(ours))) & set(map(_id_key, reference.text(theirs))) - {""}:
            return [ours, theirs]
        if numbered or (ours.casefold() == theirs.casefold() and any(reference.text(theirs))):
            raise StokerError(
                f"No {ours!r} of {scans.source} ({_first_ids(scans.text(ours))}) is a {theirs!r} of {reference.source} "
                f"({_first_ids(reference.text(theirs))}). Number the objects of each sample alike in both."
            )
    return []


def _object_findings(
    scans: Table, reference: Table, header: str, given: list[tuple[str | None, str]], known: list[tuple[str, str]]
) -> list[Finding]:
    """`given` and `known` are the (sample, object) of each row of the scans and of the reference."""
    findings = [Finding(f"The values of {reference.source} were joined by sample and {header!r}.")]
    measured, scanned = set(known), set(given)
    alone = np.array([bool(sample) and not {(sample, key), (sample, "")} & measured for sample, key in given])
    if alone.any():
        names = [f"{sample} {key}" for (sample, key), lacks in zip(given, alone, strict=True) if lacks]
        message = f"Some objects have no row in {reference.source}: {_first_ids(names)}."
        findings.append(Finding(message, scans.rows[alone].tolist(), serious=bool(alone.mean() > 0.2)))
    samples = {sample for sample, _ in given}
    if extra := [
        f"{sample} {key}" for sample, key in known if key and sample in samples and (sample, key) not in scanned
    ]:
        message = f"Some objects of {reference.source} have no scan: {_first_ids(extra)}."
        findings.append(Finding(f"{message} Check that the other objects are numbered alike in both.", serious=True))
    return findings


def _named(table: Table, name: str) -> list[str]:
    alike = [header for header in table.frame.columns if header.casefold() == name.strip().casefold()]
    return [name] if name in table.frame.columns else alike[:1]


def _likely_ids(table: Table) -> list[str]:
    """A column that only counts the rows is no id unless its header says "sample"."""
    headers: list[str] = []
    for position, header in enumerate(table.frame.columns[:20]):
        column = table.frame[header]
        if headers and _OBJECT_HEADER.fullmatch(header) and column.duplicated().any():
            continue  # It counts within each sample.
        if column.dtype != float:
            headers.append(header)
        elif (position == 0 and BLANK_HEADER.fullmatch(header)) or ID_HEADER.search(header):
            counts = column.iloc[0] in (0, 1) and (np.diff(column) == np.diff(table.rows)).all()
            if not counts or re.search("sample|specimen|id", header, re.IGNORECASE):
                headers.append(header)
    return [header for header in headers if header != "file" or "sample" not in headers]


def _match(given: Array, known: Array) -> dict[str, str]:
    """The reference's id for each of the scans' ids that has one."""
    texts, exact = set(given) - {""}, set(known) - {""}
    loose: dict[str, list[str]] = {}
    for text in exact:
        loose.setdefault(_id_key(text), []).append(text)

    def find(text: str) -> str | None:
        alike = [text] if text in exact else loose.get(_id_key(text), [])
        # "007" is not "7" if the scans have a "7" too.
        return (
            alike[0] if len(alike) == 1 and (alike[0] == text or alike[0] not in texts or not text.isdigit()) else None
        )

    matches = {text: found for text in texts if (found := find(text))}
    if matches:
        return matches
    # Files are named after their sample, and then a replicate or a date: "S12_2".
    for text in texts:
        starts = [text[: cut.start()] for cut in re.finditer(r"[-_ (]|\.(?=\D)|(?<=\D\d)\.|(?<=\D\d\d)\.", text)]
        if found := next(filter(None, map(find, reversed(starts))), None):
            matches[text] = found
    return matches


def _id_key(text: str) -> str:
    """Without what a spreadsheet or a typist changes: case, leading zeros, and `.0`."""
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"^(\d+)\.0$", r"\1", " ".join(text.casefold().split())))


def _join_findings(
    scans: Table, reference: Table, given: Array, known: Array, matches: dict[str, str]
) -> list[Finding]:
    findings = []
    if (altered := np.array([matches.get(text, text) != text for text in given])).any():
        first = given[altered][0]
        message = (
            f"Some samples are spelt differently in {reference.source}: {first!r} was joined to {matches[first]!r}."
        )
        findings.append(Finding(message, scans.rows[altered].tolist()))
    if (alone := np.array([text not in matches for text in given])).any():
        message = f"Some scans have no row in {reference.source}: {_first_ids(given[alone])}."
        findings.append(Finding(message, scans.rows[alone].tolist(), serious=bool(alone.mean() > 0.2)))
    joined = set(matches.values())
    if unscanned := [text for text in known if text not in joined]:
        findings.append(Finding(f"Some rows of {reference.source} have no scan: {_first_ids(unscanned)}."))
    return findings


def _from_reference(finding: Finding, source: str) -> Finding:
    """`Finding.rows` are rows of the spectra, so the reference's row numbers move into the message."""
    rows = f" (rows {', '.join(map(str, finding.rows[:8]))})" if finding.rows else ""
    message = finding.message.replace("--sheet chooses", f"{source}#SHEET chooses")
    return Finding(f"{source}{rows}: {message}", serious=finding.serious)


def _first_ids(ids: Sequence[str] | Array) -> str:
    return listed((repr(text) if text else "no name" for text in dict.fromkeys(ids)), most=4)
