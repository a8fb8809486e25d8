"""How MLflow loads a logged model. This file travels with it, inside the model's own copy of `stoker.runtime`."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd


class Pyfunc:
    def __init__(self, path: str) -> None:
        self._runtime = import_module(str(__package__))
        self._predictor = self._runtime.Predictor.load(path)

    def get_raw_model(self) -> Any:
        return self._predictor

    def predict(self, data: Any, params: Any = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        if isinstance(data, dict):
            data = {header: np.atleast_1d(cells) for header, cells in data.items()}
        try:
            return self._predictor.predict(pd.DataFrame(data))
        except self._runtime.StokerError as error:  # MLflow's server hides the message of any other kind.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> Pyfunc:
    return Pyfunc(path)
