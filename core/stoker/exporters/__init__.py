"""`stoker.export`: a model as ONNX, as a workbook with live formulas, or as equations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stoker.exporters.equations import Equations
from stoker.model import Model, as_model
from stoker.model.targets import chosen_targets
from stoker.model.training_rows import typical_row
from stoker.read.optional import require
from stoker.runtime import Array, Notes, StokerError
from stoker.runtime.foreign import holds_foreign
from stoker.write import refuse_overwrite, replacing

FORMATS = {".onnx": "onnx", ".xlsx": "xlsx", ".txt": "text", ".tex": "latex"}
TOLERANCE = 1e-6
"""The most that an export may differ from the model, as a share of each target's range in training."""
_CHECKED_ROWS = 200


@dataclass(frozen=True)
class Export:
    """What was exported, and how closely it followed the model on the rows that it was checked on."""

    format: str
    path: Path | None
    rows: int
    difference: float
    """The largest difference from the model, as a share of a target's range."""
    content: bytes = field(repr=False)

    @property
    def text(self) -> str:
        """The equations, for the formats `text` and `latex`."""
        return self.content.decode()


def export(
    model: Model | str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    targets: str | Sequence[str] | None = None,
    digits: int | None = None,
    overwrite: bool = False,
) -> Export:
    """Export a model's point predictions from raw inputs, and check the export against the model.

    Args:
        model: A model, its file, or its name in the registry.
        path: The file to write. With none, the result holds the content.
        format: "onnx", "xlsx", "text" or "latex". By default the path's suffix decides, or "text" with no path.
        targets: Export only these. By default, all.
        digits: Round the constants of printed equations. By default they keep to 1e-6 of a target's range.
        overwrite: Whether to replace a file that Stoker did not write, or that was changed since.

    Returns:
        The content, and how far it differs from the model.

    Raises:
        StokerError: The format cannot hold one of the model's families, or the export differs from the model.
    """
    format = _format(path, format)
    if digits is not None and (format not in ("text", "latex") or not 1 <= digits <= 17):
        raise StokerError("--digits takes 1 to 17, and applies to text and LaTeX equations only.")
    model = as_model(model)
    refuse_overwrite(path, model.reference or None)
    chosen = chosen_targets(model, targets)
    _refuse_foreign(model, chosen)
    names = [model.targets[t].name for t in chosen]
    check = _Check(model, complete=format in ("text", "latex"))

    if format == "onnx":
        require("onnx", "onnx")
        require("onnxruntime", "onnx")
        from stoker.exporters.onnx_file import run_onnx, to_onnx

        content = to_onnx(model, names)
        difference = check.difference(run_onnx(content, check.inputs, check.x))
    elif format == "xlsx":
        require("xlsxwriter")
        from stoker.exporters.workbook import Workbook

        workbook = Workbook(model, names)
        content, difference = workbook.to_bytes(check.example()), check.difference(workbook.values(check.inputs))
    else:
        equations = Equations(model, names)
        for shown in [digits] if digits else range(5, 18):
            if (difference := check.difference(equations.values(check.inputs, shown))) <= TOLERANCE / 4:
                break
        content = equations.printed(shown, latex=format == "latex").encode()
    if not difference <= TOLERANCE and not digits:
        raise StokerError(
            f"The export differs from the model by {difference:.2g} of a target's range, over the limit of "
            f"{TOLERANCE:g}, and was not written. Use the .stoker file, and please report this."
        )
    if path is not None:
        with replacing(path, overwrite=overwrite) as temporary:
            temporary.write_bytes(content)
    return Export(format, None if path is None else Path(path), len(check.x), difference, content)


def _format(path: str | os.PathLike[str] | None, named: str | None) -> str:
    implied = "text" if path is None else FORMATS.get(Path(path).suffix.lower())
    format = (named or implied or "").lower()
    if format not in FORMATS.values():
        choices = ", ".join(f"{name} ({suffix})" for suffix, name in FORMATS.items())
        raise StokerError(f"Cannot tell the format from {named or os.fspath(path or '')!r}. The formats are {choices}.")
    if path is not None and (implied not in (None, format) or Path(path).suffix.lower() == ".stoker"):
        raise StokerError(f"{path} is not a name for the format {format}. Change the suffix or --format.")
    return format


def _refuse_foreign(model: Model, targets: Sequence[int]) -> None:
    blends = [blend for t in targets for blend in (model.heads[t].known, model.heads[t].unseen)]
    for member in (model.members[i] for blend in blends for i in blend.members):
        if holds_foreign(member.form):
            raise StokerError(
                f"The family {member.family} is a third-party estimator with no plain form, so it cannot be exported "
                "in any format. Use the .stoker file or `stoker serve`, or train with --family naming other families."
            )


class _Check:
    """Training rows and rows between them, which are mostly of unseen feedstocks, with the model's own values."""

    def __init__(self, model: Model, *, complete: bool) -> None:
        self._model, evidence, layout = model, model.evidence, model.layout
        rows = np.unique(np.linspace(0, len(evidence.x) - 1, _CHECKED_ROWS).astype(int))
        x = evidence.x[rows]
        if complete and model.design:
            x = np.where(np.isnan(x), model.design.fill[: x.shape[1]], x)
        numeric = [column.categories is None for column in layout.columns]
        step = np.where(np.arange(len(x)) % 2, 0.3, 0.1)[:, None]  # The shorter leaves some partly known.
        self.x = np.vstack([x, np.where(numeric, (1 - step) * x + step * x[::-1], x)])

        self.inputs: dict[str, Array] = {}
        for column, values in zip(layout.columns, self.x.T, strict=True):
            if column.categories is not None:
                values = np.array([*column.categories, ""])[np.nan_to_num(values, nan=-1).astype(int)]
            self.inputs[column.name] = values
        known = None
        if model.feedstocks is None and model.group_header:
            labels = np.array([*np.array(evidence.group_names)[evidence.groups[rows]], *[""] * len(rows)])
            self.inputs[model.group_header], known = labels, np.isin(labels, evidence.group_names)
        notes = Notes(len(self.x))
        self._expected = model.predict_matrix(self.x if complete else layout.take(self.inputs, notes), notes, known)
        self._complete = complete

    def example(self) -> dict[str, Array]:
        row = typical_row(self.x[: len(self.x) // 2])
        return {name: values[row : row + 1] for name, values in self.inputs.items()}

    def difference(self, values: Mapping[str, Array]) -> float:
        """Infinite if only one of the two predicts a row; printed equations make no checks on a row."""
        worst = 0.0
        for column in self._model.targets:
            if column.name in values:
                found, expected = values[column.name], self._expected[column.name]
                blank = np.isnan(expected) & (np.isnan(found) | self._complete)
                scale = column.span[1] - column.span[0] or abs(column.span[1]) or 1.0
                worst = max(
                    worst, float(np.nan_to_num(abs(found - expected) / scale, nan=np.inf)[~blank].max(initial=0))
                )
        return worst
