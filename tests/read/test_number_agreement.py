"""The file reader and the runtime give the same cells the same values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker import StokerError
from stoker.read import read_table
from stoker.runtime import Predictor
from stoker.runtime.cells import as_numbers, parse_text_columns
from stoker.runtime.notes import Notes
from stoker.runtime.spectra import Spectrum

SPELLINGS = [
    "{:.0f}",
    "{:.1f}",
    "{:.3f}",
    "{:,.0f}",
    "{:,.2f}",
    "{:.2e}",
    " {:.1f} ",
    "{:.1f}%",
    "{:.0f} °C",
    "<{:.1f}",
]
MARKS = [{}, str.maketrans(",.", ".,"), str.maketrans(",.-", " ,−")]
NUMBERS = st.builds(
    lambda spelling, value, marks: spelling.format(value).translate(marks),
    st.sampled_from(SPELLINGS),
    st.floats(-20, 20) | st.floats(-5e4, 5e4),
    st.sampled_from(MARKS),
)
WORDS = st.sampled_from(["", "n/a", "n.d.", "hot", "inf", "1_000", "20-60", "１２", "007", None])
CELLS = NUMBERS | NUMBERS | WORDS | st.floats(-5e4, 5e4)


def by_reader(data, header):
    table = read_table(data)
    name = next(name for name in table.frame if name.startswith(header))
    table = table.as_numbers(name)
    return table.frame[name].to_numpy(), sorted(table.unreadable.get(name, {}).values()), name


def by_runtime(frame, header):
    parsed = parse_text_columns(frame, list(frame))
    name = next(name for name in parsed if name.startswith(header))
    values, unreadable = as_numbers(parsed[name])
    return values, sorted(unreadable.values()), name


@given(
    st.lists(CELLS, min_size=1, max_size=6),
    st.sampled_from(["x", "x (%)", "x [°C]"]),
    st.sampled_from(["7", "7.5", "7,5"]),
)
def test_the_reader_and_the_runtime_agree(cells, header, beside):
    frame = pd.DataFrame({header: pd.Series(cells, dtype=object), "other": beside})
    results = []
    for route in (by_reader, by_runtime):
        try:
            results.append(route(frame, header))
        except StokerError as error:
            results.append(str(error).partition(": ")[2])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("marks", MARKS[:2])
@pytest.mark.parametrize("stored", [False, True])
def test_they_agree_on_a_long_column_of_many_spellings(marks, stored):
    random = np.random.default_rng(0)
    values = (random.normal(size=900) * 10.0 ** random.integers(-2, 5, 900)).tolist()
    spellings = random.choice([*SPELLINGS, *["{:.2f}", "{:.3f}", "{:07.3f}", "{:.17f}"] * 3], 900)
    cells = [spelling.format(value).translate(marks) for spelling, value in zip(spellings, values, strict=True)]
    cells += ["n.d.", "Bad 7", "2024-01-31", None, *[round(value, 3) for value in values[:50]] * stored]
    frame = pd.DataFrame({"x (%)": pd.Series(cells, dtype=object)})
    np.testing.assert_equal(by_reader(frame, "x"), by_runtime(frame, "x"))


@pytest.mark.parametrize(
    ("header", "cells", "values", "name"),
    [
        ("moisture", ["19.1%", "8%"], [19.1, 8], "moisture (%)"),
        ("moisture (%)", ["19.1%", "8"], [19.1, 8], "moisture (%)"),
        ("T", ["1,000", "950"], [1000, 950], "T"),
        ("ER", ["1,000", "0,25"], [1, 0.25], "ER"),
        ("T (K)", ["800 °C", "1100"], [np.nan, 1100], "T (K)"),
    ],
)
def test_a_file_a_frame_and_the_runtime_give_the_right_values(tmp_path, header, cells, values, name):
    frame = pd.DataFrame({header: cells, "other": 7})
    frame.to_csv(tmp_path / "runs.csv", index=False)
    for result in (by_reader(tmp_path / "runs.csv", header), by_reader(frame, header), by_runtime(frame, header)):
        np.testing.assert_equal(result[::2], (np.array(values), name))


@pytest.mark.parametrize("route", [by_reader, by_runtime])
def test_a_number_with_two_readings_is_refused_on_every_route(route):
    with pytest.raises(StokerError, match=r"row 1, column 'T': '1,000' could be 1 or 1000"):
        route(pd.DataFrame({"T": ["1,000"]}), "T")


def test_spectra_are_read_by_the_same_rules():
    table = pd.DataFrame({"900": ["0,41", "0,5"], "910": ["1,234", "n.d."], "920": [0.3, 0.4]})
    x = Spectrum(np.array([900.0, 910.0, 920.0])).take(table, Notes(2))
    np.testing.assert_array_equal(x, [[0.41, 1.234, 0.3], [0.5, np.nan, 0.4]])
    np.testing.assert_array_equal(x, read_table(table, spectral=True).frame)


def test_a_saved_model_predicts_the_same_for_numbers_given_as_text(kiln, tmp_path):
    clean = pd.DataFrame({column.name: [np.mean(column.span)] * 2 for column in kiln.inputs if not column.categories})
    clean = clean.assign(temperature=[250.5, 280], residence_time=[1000, 950], ash=[1.9, 4])
    typed = clean.assign(temperature=["523,65 K", "553,15 K"], residence_time=["1,000", "950"], ash=["1.9%", "4%"])
    typed.to_csv(tmp_path / "runs.csv", index=False)
    expected = kiln.predict(clean)["hhv"]
    assert expected.notna().all()
    for result in (kiln.predict(typed), kiln.predict(tmp_path / "runs.csv"), Predictor.predict(kiln, typed)):
        np.testing.assert_allclose(result["hhv"], expected)
