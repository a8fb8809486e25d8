"""`Model` and `load`: the runtime's predictor, with a name, a typed record and Stoker's file reader."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, Self, TypeAlias

from stoker.declare.starter import PREFIX
from stoker.model.assumptions import Assumptions
from stoker.model.record import Record
from stoker.runtime import Array, Notes, Predictor, StokerError
from stoker.runtime.locating import locate

if TYPE_CHECKING:
    import pandas as pd

    from stoker.schema.prediction import Reading

SUFFIX = ".stoker"
_Path: TypeAlias = str | os.PathLike[str]


class Model(Predictor):
    """A trained model, from `stoker.train` or `stoker.load`. `save(path)` writes it as one file."""

    record: Record
    """Scores, leaderboard, trials, findings, notes, options and provenance."""
    reference: str = ""
    """Where it came from: `name/version`, a file's path, or empty if it was not stored."""

    @classmethod
    def of(cls, predictor: Predictor, reference: str = "") -> "Model":
        """The runtime's `predictor` as a model that came from `reference`."""
        return replace(cls(**vars(predictor)), reference=reference)

    @classmethod
    def load(cls, path: _Path) -> Self:
        """Read the `.stoker` file at `path`. Raises `StokerError` if it is missing, damaged or too new."""
        if is_starter(os.fspath(path)) and not is_model_file(os.fspath(path)):
            raise StokerError(f"{path} is built in, and is no file. To get a model of your own, use stoker adjust.")
        return super().load(path)

    def predict(
        self, data: "pd.DataFrame | _Path", *, sheet: str | None = None, limits: _Path | None = None
    ) -> "pd.DataFrame":
        """Predict every target, with its 90% interval.

        Args:
            data: A DataFrame, or the path of a table or of spectra.
            sheet: The workbook's sheet, or the instrument file's signal.
            limits: A TOML file of classes. Each row then gets a `class` and a `class_note`; `attrs["lot"]` counts them.

        Returns:
            On the data's index: `<target>`, `<target>_low`, `<target>_high`, `in_domain` and `note`.

        Raises:
            StokerError: The file cannot be read or lacks a column that the model needs, or a limit cannot be applied.
        """
        from stoker.schema.prediction import predict_data

        return predict_data(self, data, sheet=sheet, limits=limits)

    def predict_matrix(self, x: Array, notes: Notes | None = None, known: Array | None = None) -> dict[str, Array]:
        """As `Predictor.predict_matrix`. A starter also notes the values that it assumed."""
        notes = notes or Notes(len(x))
        columns = super().predict_matrix(x, notes, known)
        if starter := self.record.get("starter"):
            Assumptions(self.inputs, starter["assumed"]).tell(x, notes)
        return columns | {"note": notes.text}

    def read(
        self, data: "pd.DataFrame | _Path", *, sheet: str | None = None, reference: _Path | None = None
    ) -> "Reading":
        """The inputs and any measured targets in `data`. The parameters are those of `stoker.train`."""
        from stoker.schema.prediction import read_for_model

        return read_for_model(self, data, sheet, reference)

    def input_headers(self, headers: Sequence[str]) -> dict[str, str | None]:
        """For each input's name, which of `headers` the model would read it from, or None."""
        places = zip(self.inputs, locate([*self.inputs, *self.targets], list(headers)), strict=False)
        return {column.name: place.header if place else None for column, place in places}

    def save(self, path: _Path, *, overwrite: bool = False) -> None:
        """Write a `.stoker` file at `path`, whole or not at all. `overwrite` replaces a file that is not a model."""
        from stoker.write import replacing

        with replacing(path, overwrite=overwrite) as temporary:
            super().save(temporary)

    def __repr__(self) -> str:
        targets = ", ".join(column.label for column in self.targets)
        return f"<stoker.Model {self.reference or self.process}: {targets}>"

    def _repr_html_(self) -> str:
        from stoker.model.notebook import model_html

        return model_html(self)


class HoldsModel(Protocol):
    """The result of a training or an adjustment."""

    @property
    def model(self) -> Model: ...


ModelLike: TypeAlias = Model | HoldsModel | str | os.PathLike[str]
"""A model, the result of a training, or anything that `load` takes."""


def is_model_file(reference: str | os.PathLike[str]) -> bool:
    """Whether `reference` names a `.stoker` file, and not a registered model."""
    return not isinstance(reference, str) or reference.lower().endswith(SUFFIX)


def is_starter(reference: str | os.PathLike[str]) -> bool:
    """Whether `reference` names a starter, as `starter:PROCESS` does."""
    return isinstance(reference, str) and reference.strip().lower().startswith(PREFIX)


def registered_name(model: Model) -> str:
    """The name that it has in the registry; its process's if it is a file, a starter or not stored."""
    return ("" if is_model_file(model.reference) else model.reference.rpartition("/")[0]) or model.process


def as_model(model: ModelLike) -> Model:
    """A model as it is, a training's result, or anything that `load` takes."""
    if isinstance(model, str | os.PathLike):
        return load(model)
    return model if isinstance(model, Model) else model.model


def load(reference: str | os.PathLike[str]) -> Model:
    """Load a model from the registry or from a file, or a starter.

    Args:
        reference: `name@alias`, `name/3`, `name` (its newest version), a `.stoker` file, or `starter:PROCESS`.

    Returns:
        The model. Its `reference` names the version or the file.

    Raises:
        StokerError: There is no such model, or its file is damaged or of a newer format.
    """
    if is_model_file(reference):
        return replace(Model.load(reference), reference=os.fspath(reference))
    if is_starter(reference):
        from stoker.model.starter import load_starter

        return load_starter(str(reference))

    from stoker.declare.catalog import installed

    registry = installed().registry()
    name, version = registry.resolve(str(reference))
    return Model.of(registry.fetch(name, version), f"{name}/{version}")
