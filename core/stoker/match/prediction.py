"""Reading a user's file or frame for a trained model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stoker.read import Table, read_table
from stoker.runtime import Predictor
from stoker.runtime.notes import Notes
from stoker.runtime.parts import Array


@dataclass(frozen=True)
class Reading:
    x: Array
    notes: Notes
    known: Array
    y: Array
    rows: Array
    table: Table


def read_for_model(model, data, sheet=None):
    table = read_table(data, sheet=sheet, spectral=model.spectrum is not None)
    notes = Notes(len(table.rows))
    x = model.take(table.frame, notes)
    y = np.full((len(x), len(model.targets)), np.nan)
    for t, column in enumerate(model.targets):
        for header in {column.header, column.name} & set(table.frame):
            y[:, t] = table.frame[header]
    return Reading(x, notes, model.recognise(x), y, table.rows, table)


def predict_data(model, data, sheet=None):
    if not isinstance(data, pd.DataFrame):
        data = read_table(data, sheet=sheet, spectral=model.spectrum is not None).frame
    return Predictor.predict(model, data)
