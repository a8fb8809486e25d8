"""Several tables as one data set. Each is read by itself, so their headers, units and bases may differ."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stoker.declare.process import Process, Target
from stoker.read import read_table
from stoker.read.findings import Finding, listed
from stoker.runtime import Array, Column, Notes, StokerError
from stoker.runtime.bases import RATIO_BASES, diluent_of, mixture_bases, solid_and_mixture
from stoker.runtime.blanks import fill_blanks
from stoker.runtime.identities import declared_inputs
from stoker.runtime.locating import locate
from stoker.runtime.texts import label_key
from stoker.schema.choices import Choices
from stoker.schema.dataset import Dataset, Labels
from stoker.schema.meaning import header_like
from stoker.schema.measures import column_of
from stoker.schema.mixture import Mixture
from stoker.schema.prediction import Data
from stoker.schema.survey import NOTHING_VARIES, SAME_THROUGHOUT, build_dataset, refusal, survey
from stoker.schema.units import convert

_ROWS = re.compile(r"\s*rows?\s+([\d\s,-]+)", re.IGNORECASE)


def join_tables(process: Process, tables: Sequence[Data], choices: Choices) -> Dataset:
    """One data set, in the first table's units. Each table is a group, or holds groups that are its alone."""
    if len(tables) == 1:
        return build_dataset(process, tables[0], choices)
    if not tables or process.spectral or choices.time or choices.reference:
        raise StokerError("Give one file of spectra, or one with --time or --reference. Other tables may be several.")
    parts = _surveyed(process, tables, choices)
    step = 10 ** max(3, len(str(max(part.rows.max() for part in parts))))
    parts = _on_one_basis([replace(part, rows=part.rows + k * step) for k, part in enumerate(parts)])
    wanted = [_declared_name(process, text) for text in choices.targets]
    targets, y = _stacked(parts, [(part.targets, part.y) for part in parts])
    chosen = [t for t, c in enumerate(targets) if not all(wanted) or not wanted or c.name in wanted]
    if lacking := set(filter(None, wanted)) - {column.name for column in targets}:
        raise StokerError(f"No file has {listed(sorted(lacking))}. Check --target.")
    inputs, x = _stacked(parts, [all_inputs(part) for part in parts])
    fill_blanks(inputs, x, Notes(len(x)))

    rows, y = np.concatenate([part.rows for part in parts]), y[:, chosen]
    kept = ~np.isnan(y).all(axis=1) & ~np.isin(rows, _numbers(choices.exclude, rows.max()))
    if not kept.any():
        raise StokerError("No row is left to train on. Check --exclude and --target.")
    x, y, targets = x[kept], y[kept], [targets[t] for t in chosen]
    inputs, targets = _spanned(inputs, x), _spanned(targets, y)
    varying, present = np.fmin.reduce(x) < np.fmax.reduce(x), ~np.isnan(x).all(axis=0)
    if not varying.any():
        raise StokerError(NOTHING_VARIES)
    names = [name for part in parts for name in part.reading["feedstock_names"] or [""] * len(part.rows)]
    reading = {**parts[0].reading, "feedstock_names": np.array(names)[kept].tolist()}
    reading["formulas"] = {name: each for part in parts for name, each in part.reading["formulas"].items()}
    sources = {each["name"]: each for part in parts[::-1] for each in part.reading["sources"]}
    reading["sources"] = [each for name, each in sources.items() if name not in [column.name for column in targets]]
    has_samples = any(part.sample for part in parts)
    return Dataset(
        process,
        " + ".join(part.source for part in parts),
        [column for column, varies in zip(inputs, varying, strict=True) if varies],
        targets,
        x[:, varying],
        y,
        rows[kept],
        sample=_labels(parts, [part.sample for part in parts], kept, whole=False) if has_samples else None,
        group=_labels(parts, [part.group for part in parts], kept, whole=True),
        findings=_findings(parts, inputs, step),
        reading=reading,
        constants=[replace(c, required=False) for c, fixed in zip(inputs, present & ~varying, strict=True) if fixed],
    )


def _surveyed(process: Process, tables: Sequence[Data], choices: Choices) -> list[Dataset]:
    """Each table, read with those of the `choices` that name a column that it has."""
    parts: list[Dataset] = []
    used: set[str] = set()
    defaults = {target.name for target in process.targets if target.default}
    # All the usual targets are read, since one may be needed to convert another's basis.
    usual = all(_declared_name(process, text) in defaults for text in choices.targets)
    texts = [*choices.names, choices.group, choices.sample, *choices.inputs, *(() if usual else choices.targets)]
    asked = [text for text in texts if text]
    for number, data in enumerate(tables, 1):
        sheet = choices.sheet if re.search(r"\.(xls\w?|ods)$", str(data)[-6:], re.IGNORECASE) else None
        table = read_table(data, sheet=sheet)
        columns = {header: name for header, name in choices.names.items() if header_like(table, header)}
        offered = [*map(str, table.frame.columns), *columns.values()]
        own = {text: text if header_like(table, text) else _declared_name(process, text, offered) for text in asked}
        used.update(text for text, name in own.items() if name)
        group, sample = (own.get(text or "") or None for text in (choices.group, choices.sample))
        inputs, targets = (
            [own[text] for text in texts if own.get(text)] for texts in (choices.inputs, choices.targets)
        )
        named = replace(choices, columns=columns, group=group, sample=sample, sheet=sheet, inputs=inputs)
        exclude = [text for text in choices.exclude if not _ROWS.fullmatch(text)]
        part, problems = survey(process, data, replace(named, exclude=exclude, targets=targets))
        source = f"table {number}" if part.source == "DataFrame" else part.source
        source += f" ({number})" * any(source == each.source for each in parts)
        if problems := [problem for problem in problems if problem != NOTHING_VARIES]:
            raise refusal(source, problems)
        if choices.inputs and not named.inputs:
            raise StokerError(f"{source} has none of the columns of --input.")
        parts.append(replace(part, source=source))
    if unknown := [repr(text) for text in asked if text not in used]:
        raise StokerError(f"No file has a column {listed(unknown)}. Check the spelling.")
    return parts


def _declared_name(process: Process, text: str, among: Sequence[str] | None = None) -> str:
    """The process's name for `text`; empty if it has none, or if none of the headers `among` means that too."""
    for each in (*process.targets, *process.inputs):
        column = [replace(column_of(each, each.name, each.unit, each.basis), spellings=list(each.spellings))]
        if any(locate(column, [text])):
            given = among is None or any(any(locate(column, [header])) for header in among)
            return each.name if given or (isinstance(each, Target) and each.formula) else ""
    return ""


def _numbers(exclude: Sequence[str], most: int) -> list[int]:
    """The rows that texts such as "rows 7,12-15" name."""
    texts = [found[1] for text in exclude if (found := _ROWS.fullmatch(text))]
    ranges = re.findall(r"(\d+)(?:\s*-\s*(\d+))?", ",".join(texts))
    return [row for first, last in ranges for row in range(int(first), min(int(last or first), most) + 1)]


def all_inputs(part: Dataset) -> tuple[list[Column], Array]:
    """With the inputs that are constant in this table, since they may differ in another."""
    constants = [0.0 if column.categories is not None else column.span[0] for column in part.constants]
    return [*part.inputs, *part.constants], np.hstack([part.x, np.tile(constants, (len(part.x), 1))])


def _on_one_basis(parts: list[Dataset]) -> list[Dataset]:
    """A mixture can lose its diluent, and cannot get it back. So one table that is free of it decides for all."""
    mixture = Mixture.of(parts[0].process)
    with_it, without_it = mixture_bases(mixture.formula)
    neutral = [not mixture.brought(*all_inputs(part)).any() for part in parts]  # On both bases at once.
    shown = [{solid_and_mixture(c.basis)[1] for c in part.targets if c.name in mixture.names} for part in parts]
    bases = set().union(*(each for each, either in zip(shown, neutral, strict=True) if not either))
    basis = next((each for each in (without_it, with_it) if each in bases), without_it if not bases else "")
    levelled = []
    for part, either in zip(parts, neutral, strict=True):
        names, targets, y = [column.name for column in part.targets], list(part.targets), part.y.copy()
        diluent = declared_inputs(targets, part.y.T).get(mixture.diluent)
        share = None if diluent is None else 1 - diluent / 100
        for t, column in enumerate(part.targets):
            solid, own = solid_and_mixture(column.basis)
            if column.name not in mixture.names or own == basis or not (either or (own and share is not None)):
                continue
            if not either and share is not None:
                y[:, t] /= np.where(share > 0, share, np.nan) ** mixture.powers.get(column.name, 1)
            targets[t] = replace(column, basis=", ".join(filter(None, (solid, basis))), header_basis=own)
        kept = [t for t, name in enumerate(names) if name != mixture.diluent or basis != without_it]
        findings = list(part.findings)
        if not either and targets != list(part.targets):
            findings.append(Finding(f"The mixture was converted by its {mixture.formula} to the basis {basis!r}."))
        levelled.append(replace(part, targets=[targets[t] for t in kept], y=y[:, kept], findings=findings))
    return levelled


def _stacked(parts: Sequence[Dataset], blocks: Sequence[tuple[Sequence[Column], Array]]) -> tuple[list[Column], Array]:
    """Every column that any table has, as the first such table gives it, and all the rows' values."""
    columns: dict[str, Column] = {}
    for column in (column for own, _ in blocks for column in own):
        first = columns.setdefault(column.name, column)
        if first.categories is not None:
            known = set(map(label_key, first.categories))
            new = [label for label in column.categories or () if label_key(label) not in known]
            columns[column.name] = replace(first, categories=[*first.categories, *new])
    stacked = []
    for part, (own, values) in zip(parts, blocks, strict=True):
        given = {c.name: _converted(part, c, each, columns[c.name]) for c, each in zip(own, values.T, strict=True)}
        stacked.append(np.column_stack([given.get(name, np.full(len(values), np.nan)) for name in columns]))
    return list(columns.values()), np.vstack(stacked)


def _converted(part: Dataset, column: Column, values: Array, wanted: Column) -> Array:
    if column.categories is not None and wanted.categories is not None:
        keys = {label_key(label): code for code, label in reversed(list(enumerate(wanted.categories)))}
        codes = np.array([keys[label_key(label)] for label in column.categories] + [np.nan])
        return codes[np.nan_to_num(values, nan=-1).astype(int)]
    declared = {each.name: each for each in (*part.process.inputs, *part.process.targets)}.get(column.name)
    way = convert(column.unit, wanted.unit, column.called)
    if declared:
        (scale, zero), (own_scale, own_zero) = wanted.to_declared, column.to_declared
        way = own_scale / scale, (own_zero - zero) / scale
    ratios = bool(declared) and {column.basis, wanted.basis} == set(RATIO_BASES)  # `to_declared` has converted these.
    alike = (ratios or column.basis == wanted.basis) and (column.categories is None) == (wanted.categories is None)
    if way is None or not alike:
        diluent = diluent_of(column.basis) or diluent_of(wanted.basis)
        remedy = f"State each file's basis in its headers, and give {diluent} where it is counted" if diluent else ""
        raise StokerError(
            f"{part.source} gives {column.label}, and another file {wanted.label}. {remedy or 'Convert one of them'}."
        )
    return values * way[0] + way[1]


def _spanned(columns: Sequence[Column], values: Array) -> list[Column]:
    spanned = []
    for column, own in zip(columns, values.T, strict=True):
        given = own[~np.isnan(own)]
        span = (float(given.min()), float(given.max())) if len(given) and column.categories is None else column.span
        spanned.append(replace(column, span=span, required=column.required and len(given) == len(own)))
    return spanned


def _labels(parts: Sequence[Dataset], labels: Sequence[Labels | None], kept: Array, whole: bool) -> Labels:
    """A label that two tables use gets its table's name. With `whole`, so does a row that has no label."""
    own = [each.values if each else [""] * len(part.rows) for part, each in zip(parts, labels, strict=True)]
    keys = {label: label_key(label) for label in set().union(*own)}
    tables = Counter(key for values in own for key in set(map(keys.get, values)))
    values = [
        (f"{part.source}: {label}" if tables[keys[label]] > 1 else label) if label else part.source * whole
        for part, each in zip(parts, own, strict=True)
        for label in each
    ]
    return Labels(next((each.header for each in labels if each), "file"), np.array(values)[kept].tolist())


def _findings(parts: Sequence[Dataset], inputs: Sequence[Column], step: int) -> list[Finding]:
    findings = []
    for k, part in enumerate(parts):
        findings += [
            Finding(f"{part.source}: {each.message}", [row + k * step for row in each.rows], each.serious)
            for each in part.findings
            if not each.message.startswith(SAME_THROUGHOUT)
        ]
        given = {column.name for column in all_inputs(part)[0]}
        if lacking := [column.name for column in inputs if column.name not in given]:
            findings.append(Finding(f"{part.source} has no {listed(lacking, 12)}. Its rows count as blank there."))
    numbers = ", ".join(f"{k * step + 2} is row 2 of {part.source}" for k, part in enumerate(parts) if k)
    headers = f"The model takes its units and headers from {parts[0].source}."
    return [*findings, Finding(f"{headers} From here on, and in --exclude, row {numbers}.")]
