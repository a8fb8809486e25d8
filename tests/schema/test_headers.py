import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from stoker.runtime.headers import readings
from stoker.schema.units import convert


def read_as(process, header, values, **others):
    frame = pd.DataFrame({header: values, **others})
    return (
        stoker.check(process, frame).columns.set_index("header").reindex(columns=["name", "unit", "basis"]).loc[header]
    )


@pytest.mark.parametrize(
    ("process", "header", "value", "name", "unit", "basis"),
    [
        ("gasifier", "T [ºC]", 800, "temperature", "degC", ""),
        ("gasifier", "TEMP_K", 1073, "temperature", "K", ""),
        ("gasifier", "T/K", 1073, "temperature", "K", ""),
        ("gasifier", "Bed temperature, °F", 1470, "temperature", "degF", ""),
        ("gasifier", "Temperature (℃)", 800, "temperature", "degC", ""),
        ("gasifier", "Equivalence ratio (ER)", 0.3, "equivalence_ratio", "", ""),
        ("gasifier", "ER [-]", 0.3, "equivalence_ratio", "", ""),
        ("gasifier", "Steam-to-biomass ratio (kg/kg)", 0.8, "steam_to_biomass", "", ""),
        ("gasifier", "Carbon (C) (wt.%)", 48, "carbon", "%", "dry"),
        ("gasifier", "%C", 48, "carbon", "%", "dry"),
        ("gasifier", "C_daf", 48, "carbon", "%", "dry ash-free"),
        ("gasifier", "Moisture content (% w.b.)", 9, "moisture", "%", "as received"),
        ("gasifier", "H₂ (vol%, N2-free)", 30, "h2", "%", "N2-free"),
        ("gasifier", "VOLCO2 (%)", 20, "co2", "%", ""),
        ("gasifier", "LHV (kJ Nm-3)", 5000, "gas_lhv", "kJ/Nm3", ""),
        ("gasifier", "Tar (mg/Nm³)", 500, "tar", "mg/Nm3", ""),
        ("gasifier", "bulk density (lb/ft3)", 12, "bulk_density", "lb/ft3", ""),
        ("torrefaction", "t (h)", 1, "residence_time", "h", ""),
        ("torrefaction", "HHV_raw_kcal_kg", 4400, "feedstock_hhv", "kcal/kg", "dry"),
        ("torrefaction", "HHV (char)", 22, "hhv", "MJ/kg", "dry"),
        ("torrefaction", "Solid yield", 0.7, "mass_yield", "fraction", ""),
        ("torrefaction", "H:C (atomic)", 1.2, "h_c", "", "atomic ratio"),
        ("torrefaction", "O/C ratio", 0.6, "o_c", "", "mass ratio"),
    ],
)
def test_spellings(process, header, value, name, unit, basis):
    assert tuple(read_as(process, header, value * np.linspace(0.9, 1.1, 9))) == (name, unit, basis)


@pytest.mark.parametrize(
    ("process", "header"),
    [
        ("torrefaction", "gas yield (%)"),
        ("torrefaction", "feedstock H/C"),
        ("torrefaction", "Cp (J/g)"),
        ("gasifier", "H2 (g/kg)"),
        ("gasifier", "LHV (MJ/kg)"),
        ("gasifier", "T (outlet)"),
        ("gasifier", "temprature"),
    ],
)
def test_lookalikes_are_not_taken(process, header):
    assert pd.isna(read_as(process, header, np.linspace(1, 20, 9))["name"])


@given(st.text(alphabet="aCHK2 _/%°()[].,-#", max_size=24))
def test_any_header_can_be_read(header):
    assert readings(header)


def test_a_misspelling_is_suggested_and_never_taken(gasifier):
    checked = stoker.check("gasifier", gasifier.rename(columns={"temperature [degC]": "temprature", "ash [%]": "ashh"}))
    (problem,) = checked.problems
    assert "--column temprature=temperature" in problem
    assert "--column ashh=ash" in problem
    assert not {"temperature", "ash"} & set(checked.frame)


@pytest.mark.parametrize(
    ("dropped", "kept", "name"), [("hhv", "feedstock_hhv", "feedstock_hhv"), ("feedstock_hhv", "hhv", "hhv")]
)
def test_a_lone_hhv_is_settled_by_its_values(torrefaction, said, dropped, kept, name):
    data = torrefaction.drop(columns=f"{dropped} [MJ/kg]").rename(columns={f"{kept} [MJ/kg]": "HHV"})
    checked = stoker.check("torrefaction", data)
    assert checked.frame[name].tolist() == data["HHV"].tolist()
    assert f"--column HHV={dropped}" in said(checked, "'HHV' is read as").message


def test_a_lone_hhv_is_asked_about_when_nothing_settles_it(torrefaction):
    data = torrefaction.drop(columns="hhv [MJ/kg]").rename(columns={"feedstock_hhv [MJ/kg]": "HHV"}).head(10)
    (problem,) = stoker.check("torrefaction", data).problems
    assert "--column HHV=feedstock_hhv or --column HHV=hhv" in problem
    assert not stoker.check("torrefaction", data, columns={"HHV": "feedstock_hhv"}).problems
    assert stoker.check("torrefaction", data, targets="HHV").dataset.targets[0].name == "hhv"


def test_a_products_analysis_under_a_bare_name_is_no_input(torrefaction):
    data = torrefaction.assign(**{"carbon [%]": 100 / (1.05 + torrefaction["h_c"] + torrefaction["o_c"])})
    assert "carbon" not in stoker.check("torrefaction", data).frame


def test_gases_spelt_out_are_not_the_fuels_elements(gasifier):
    names = {"h2 [%]": "Hydrogen", "n2 [%]": "Nitrogen", "hydrogen [%]": "H"}
    frame = stoker.check("gasifier", gasifier.rename(columns=names)).frame
    assert frame["h2"].tolist() == gasifier["h2 [%]"].tolist()
    assert frame["n2"].tolist() == gasifier["n2 [%]"].tolist()


def test_two_columns_for_one_quantity(gasifier):
    kelvin = gasifier.assign(**{"T (K)": gasifier["temperature [degC]"] + 273.15})
    assert not stoker.check("gasifier", kelvin).problems
    other = gasifier.assign(**{"bed temperature": gasifier["temperature [degC]"] - 50})
    assert "could each be temperature" in stoker.check("gasifier", other).problems[0]
    chosen = stoker.check("gasifier", other, columns={"bed temperature": "temperature"})
    assert chosen.frame["temperature"].tolist() == other["bed temperature"].tolist()


def test_values_that_cannot_be_in_the_unit_are_asked_about(torrefaction, said):
    data = torrefaction.assign(**{"hhv [MJ/kg]": torrefaction["hhv [MJ/kg]"] * 1000})
    assert '=hhv [kJ/kg]"' in stoker.check("torrefaction", data).problems[0]
    checked = stoker.check("torrefaction", data, columns={"hhv [MJ/kg]": "hhv [kJ/kg]"}, targets="hhv")
    assert checked.dataset.targets[0].bounds == [0, 60_000]
    kelvin = torrefaction.rename(columns={"temperature [degC]": "T"}).assign(T=lambda frame: frame["T"] + 273.15)
    assert said(stoker.check("torrefaction", kelvin), '--column "T=temperature [K]"').serious


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"targets": "h22"}, "Did you mean 'h2"),
        ({"targets": "tar"}, "No column is tar"),
        ({"targets": "feedstock"}, "only numbers can be predicted"),
        ({"group": "feedstok"}, "Did you mean 'feedstock'"),
        ({"columns": {"ash": "equivalence"}}, "Did you mean 'equivalence_ratio'"),
        ({"columns": {"temperature": "moisture"}}, "cannot be converted"),
        ({"inputs": ["temperature", "h2"]}, "is a target"),
        ({"reference": "lab.csv"}, "has none"),
    ],
)
def test_wrong_choices(gasifier, choices, words):
    with pytest.raises(stoker.StokerError, match=words):
        stoker.train("gasifier", gasifier, register=False, **choices)


def test_torr_is_a_unit_of_a_pressure_and_elsewhere_means_torrefied():
    assert [readings(header)[0].unit for header in ("Pressure (torr)", "p (torr)", "vacuum (torr)")] == ["torr"] * 3
    assert [readings(header)[0].unit for header in ("HHV (torr)", "mass (torr)")] == ["", ""]
    assert convert("torr", "bar") == pytest.approx((1.01325 / 760, 0))
