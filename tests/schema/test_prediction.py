import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stoker
from stoker.runtime import Predictor
from stoker.schema.prediction import read_for_model

T, TIME = "temperature [degC]", "residence_time [min]"


@pytest.fixture(scope="module")
def model(fit):
    return fit("torrefaction", stoker.example("torrefaction", 60), targets=["hhv", "h_c", "energy_yield"])


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "char.stoker")
    return tmp_path / "char.stoker"


def converted(data, header, new, scale=1.0, offset=0.0):
    return data.assign(**{header: data[header] * scale + offset}).rename(columns={header: new})


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda d: d.rename(columns=lambda header: header.split(" [")[0]), ""),
        (lambda d: d.rename(columns=lambda header: f" {header.upper()} ").iloc[:, ::-1], ""),
        (lambda d: d.rename(columns={T: "Temp", "carbon [%]": "C (wt%)", "feedstock_hhv [MJ/kg]": "raw HHV"}), ""),
        (lambda d: d.astype({T: int, TIME: str}), ""),
        (lambda d: converted(d, T, "T (°F)", 1.8, 32), "temperature converted from °F to degC"),
        (lambda d: converted(d, TIME, "time_h", 1 / 60), "residence_time converted from h to min"),
        (lambda d: converted(d, "ash [%]", "ash [fraction]", 0.01), "ash converted from fraction to %"),
    ],
)
def test_other_headers_and_units_give_the_same_numbers(model, torrefaction, tmp_path, change, note):
    expected, data = model.predict(torrefaction).drop(columns="note"), change(torrefaction)
    data.to_csv(tmp_path / "new.csv", index=False)
    for predicted in (Predictor.predict(model, data), model.predict(data), model.predict(tmp_path / "new.csv")):
        pd.testing.assert_frame_equal(predicted.drop(columns="note"), expected)
        assert set(predicted["note"]) == {note}


def test_a_rare_unit_goes_through_pint(model, torrefaction):
    rankine = converted(torrefaction, T, "T [degR]", 1.8, 491.67).set_axis(range(100, 160))
    predicted = model.predict(rankine)
    assert predicted["hhv"].to_numpy() == pytest.approx(model.predict(torrefaction)["hhv"].to_numpy())
    assert predicted.index.equals(rankine.index)
    with pytest.raises(stoker.StokerError, match="cannot be converted"):
        model.predict(torrefaction.rename(columns={T: "temperature [kg]"}))


@pytest.mark.parametrize(
    ("header", "scale", "offset", "unit"),
    [
        (T, 1, 273.15, "K"),
        (TIME, 1 / 60, 0, "h"),
        ("carbon [%]", 0.01, 0, "fraction"),
        ("feedstock_hhv [MJ/kg]", 238.8, 0, "kcal/kg"),
    ],
)
def test_values_plainly_in_another_unit_are_refused(model, torrefaction, header, scale, offset, unit):
    data = converted(torrefaction, header, header, scale, offset)
    with pytest.raises(stoker.StokerError, match=f"look like {unit}:"):
        model.predict(data)
    lone = model.predict(data.head(1)).iloc[0]
    assert not lone["in_domain"]
    assert f"in {unit}?" in lone["note"]


def test_a_target_is_never_taken_for_an_input(model, torrefaction):
    data = torrefaction.drop(columns="feedstock_hhv [MJ/kg]")
    expected = model.predict(data.drop(columns="hhv [MJ/kg]"))
    assert expected["note"].str.contains("without feedstock_hhv").all()
    pd.testing.assert_frame_equal(model.predict(data.rename(columns={"hhv [MJ/kg]": "HHV"})), expected)


def test_missing_and_doubled_columns(model, torrefaction):
    with pytest.raises(stoker.StokerError, match="Did you mean 'temprature'"):
        model.predict(torrefaction.rename(columns={T: "temprature"}))
    with pytest.raises(stoker.StokerError, match="could both be temperature"):
        model.predict(torrefaction.rename(columns={T: "T"}).assign(temp=250))


def test_bad_rows_are_blank_and_ids_are_kept(model, saved, torrefaction, cli, tmp_path):
    data = torrefaction.head(5).astype({T: object}).assign(id=["007", "=1+1", "3", "4", "5"], note="mine")
    data.loc[1, T], data.loc[2, T], data.loc[3, "moisture [%]"] = "hot", None, -5
    data.to_csv(tmp_path / "new.csv", index=False)
    done = cli("predict", saved, tmp_path / "new.csv", "-o", tmp_path / "out.xlsx")
    out = pd.read_excel(tmp_path / "out.xlsx", dtype={"id": str}, engine="calamine")
    assert "3 left blank" in done.err
    assert out["id"].tolist() == data["id"].tolist()
    assert out["note"][1:4].tolist() == [
        "temperature 'hot' is not a number",
        "no prediction without temperature",
        "moisture -5 is impossible",
    ]
    assert out["hhv"].to_numpy() == pytest.approx(Predictor.predict(model, data)["hhv"].to_numpy(), nan_ok=True)
    assert out["hhv"].notna().tolist() == [True, False, False, False, True]
    assert out.loc[0, ["given note", "hhv_unit", "h_c_unit", "model"]].tolist() == [
        "mine",
        "MJ/kg, dry",
        "mass ratio",
        str(saved),
    ]
    as_json = json.loads(cli("predict", saved, tmp_path / "new.csv", "--json").out)
    assert as_json["units"]["hhv"] == "MJ/kg"
    assert [row["hhv"] is None for row in as_json["predictions"]] == out["hhv"].isna().tolist()


def test_json_keeps_the_files_own_times_texts_and_gaps(saved, torrefaction, cli, tmp_path):
    own = {"when": pd.to_datetime(["2020-01-02 03:04", None]), "remark": [None, 'é"']}
    torrefaction.head(2).assign(**own).to_parquet(path := tmp_path / "new.parquet")
    rows = json.loads(cli("predict", saved, path, "--json").out)["predictions"]
    assert [(row["when"], row["remark"]) for row in rows] == [("2020-01-02 03:04:00", None), (None, 'é"')]


def test_column_option_and_own_input(model, saved, torrefaction, cli, tmp_path):
    path = tmp_path / "new.csv"
    converted(torrefaction, T, "oven", 1, 273.15).assign(T=20).to_csv(path, index=False)
    out = pd.read_csv(io.StringIO(cli("predict", saved, path, "--column", "oven=temperature [K]").out))
    assert out["hhv"].to_numpy() == pytest.approx(model.predict(torrefaction)["hhv"].to_numpy())
    assert "no column named 'heat'" in cli("predict", saved, path, "--column", "oven=heat").err
    before = path.read_bytes()
    assert cli("predict", saved, path, "-o", path).code == 2
    assert path.read_bytes() == before


def test_categories_and_constants(fit, gasifier):
    data = gasifier.assign(
        **{"Bed material": np.tile([1, 2, 3], 16), "Agent": np.repeat(["Air", "Steam"], 24), "S/B": 0.5}
    )
    model = fit("gasifier", data, targets="h2")
    assert model.record["reading"]["constants"] == {"S/B": "0.5"}
    retyped = data.assign(**{"Bed material": data["Bed material"] * 1.0, "Agent": " " + data["Agent"].str.upper()})
    pd.testing.assert_frame_equal(model.predict(retyped), model.predict(data))
    assert model.predict(data.drop(columns="S/B"))["in_domain"].all()
    strange = model.predict(data.head(2).assign(**{"S/B": [2, 0.5], "Agent": ["Air", "CO2"]}))
    assert not strange["in_domain"].any()
    assert strange["note"].tolist() == [
        "steam_to_biomass was 0.5 throughout training",
        "agent 'CO2' was not in training",
    ]


def test_measured_targets_come_in_the_models_units(model, torrefaction):
    expected = torrefaction[["hhv [MJ/kg]", "h_c", "energy_yield [%]"]].to_numpy()
    data = converted(torrefaction, "hhv [MJ/kg]", "char HHV (kJ/kg)", 1000).assign(h_c=torrefaction["h_c"] * 11.916)
    assert read_for_model(model, data).y == pytest.approx(expected, rel=1e-4)
    with pytest.raises(stoker.StokerError, match="look like kJ/kg"):
        read_for_model(model, converted(torrefaction, "hhv [MJ/kg]", "hhv", 1000))
    with pytest.raises(stoker.StokerError, match="dry ash-free"):
        read_for_model(model, torrefaction.rename(columns={"hhv [MJ/kg]": "hhv [MJ/kg daf]"}))


def test_measured_targets_are_derived_without_the_plugin(model, torrefaction):
    data = torrefaction.assign(**{"char C": 50.0, "char H": 50 * torrefaction["h_c"]}).drop(
        columns=["h_c", "energy_yield [%]"]
    )
    y = read_for_model(model, data).y
    assert y[:, 1] == pytest.approx(torrefaction["h_c"].to_numpy())
    assert y[:, 2] == pytest.approx(torrefaction["energy_yield [%]"].to_numpy(), abs=1)


def test_a_later_files_gas_is_brought_to_the_models_basis(fit, gasifier):
    gases = ["h2 [%]", "co [%]", "co2 [%]", "ch4 [%]"]
    free = gasifier.drop(columns="n2 [%]").assign(**gasifier[gases].div(1 - gasifier["n2 [%]"] / 100, axis=0))
    model = fit("gasifier", free, targets="h2")
    assert read_for_model(model, gasifier).y[:, 0] == pytest.approx(free["h2 [%]"].to_numpy())


def test_a_clean_prediction_imports_little(saved, torrefaction, tmp_path):
    torrefaction.to_csv(tmp_path / "new.csv", index=False)
    heavy = "pint rapidfuzz sklearn scipy optuna mlflow pluggy stoker_torrefaction"
    script = (
        "import atexit, sys; from stoker.cli import main;"
        f"atexit.register(lambda: print('loaded', set({heavy!r}.split()) & set(sys.modules))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", saved, tmp_path / "new.csv"], capture_output=True, check=True
    )
    assert done.stdout.splitlines()[-1] == b"loaded set()"


@pytest.mark.parametrize("process", ["gasifier", "torrefaction"])
def test_a_filled_in_template_reads_as_the_example(process, cli, tmp_path):
    path = tmp_path / "runs.xlsx"
    assert cli("template", process, "-o", path).code == 0
    sheets = pd.read_excel(path, None, engine="calamine")
    assert sheets["Guide"].set_index("Column").loc[T, "Possible"].startswith("0 to ")
    assert "no rows" in cli("check", process, path).err

    example = stoker.example(process, 12)
    by_name = example.rename(columns=lambda header: header.split(" [")[0])
    sheets["Data"] = pd.DataFrame({header: by_name.get(header.split(" [")[0]) for header in sheets["Data"]})
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    filled, expected = stoker.check(process, path).frame, stoker.check(process, example).frame
    pd.testing.assert_frame_equal(filled.reset_index(drop=True), expected.reset_index(drop=True))


def test_a_models_template(model, saved, torrefaction, tmp_path):
    headers = pd.read_csv(stoker.template(str(saved), tmp_path / "new.csv")).columns
    data = pd.DataFrame(model.evidence.x, columns=headers[1:])
    pd.testing.assert_frame_equal(model.predict(data), model.predict(torrefaction))
    with pytest.raises(stoker.StokerError, match="no columns of its own"):
        stoker.template("table", tmp_path / "any.xlsx")
