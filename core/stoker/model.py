"""A model as users hold it: the runtime's predictor, with its name and Stoker's reader in front."""

import os
from typing import TYPE_CHECKING

from stoker.runtime import Predictor

if TYPE_CHECKING:
    import pandas as pd

    from stoker.training import Result

SUFFIX = ".stoker"


class Model(Predictor):
    """A trained model. `save` writes it as one file, and `predict` takes a DataFrame or a path."""

    reference: str = ""
    """Where it came from: `name/version`, a file's path, or empty if it was not stored."""

    def predict(self, data: "pd.DataFrame | str | os.PathLike[str]", *, sheet: str | None = None) -> "pd.DataFrame":
        """On the data's index: `<target>`, `<target>_low`, `<target>_high`, `in_domain` and `note`."""
        from stoker.match.prediction import predict_data

        return predict_data(self, data, sheet=sheet)

    def __repr__(self) -> str:
        targets = ", ".join(column.label for column in self.targets)
        return f"<stoker.Model {self.reference or self.process}: {targets}>"

    def _repr_html_(self) -> str:
        from stoker.reporting.notebook import model_html

        return model_html(self)


def is_model_file(reference: str | os.PathLike[str]) -> bool:
    return not isinstance(reference, str) or reference.lower().endswith(SUFFIX)


def as_model(model: "Model | Result | str | os.PathLike[str]") -> Model:
    """A model as it is, a training's result, or anything that `load` takes."""
    if isinstance(model, str | os.PathLike):
        return load(model)
    return model if isinstance(model, Model) else model.model


def load(reference: str | os.PathLike[str]) -> Model:
    """Load `name@alias`, `name/3`, `name` (its newest version) or a `.stoker` file."""
    from dataclasses import replace

    if is_model_file(reference):
        return replace(Model.load(reference), reference=os.fspath(reference))

    from stoker.plugins import installed

    registry = installed().registry()
    name, version = registry.resolve(str(reference))
    return replace(registry.fetch(name, version), reference=f"{name}/{version}")
