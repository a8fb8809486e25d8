import datetime
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from stoker import StokerError
from stoker.read import read_table

RUNS = [["Fuel", "T", "ER"], ["pine", 700, 1.234], ["oak", 800, 0.3]]


def save(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return path


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    """A title, merged headings, a units row, a merged study, percent and date formats, and numbers as text."""
    path = tmp_path_factory.mktemp("books") / "lab.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        percent, day = book.add_format({"num_format": "0.0%"}), book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.merge_range("B2:G2", "Torrefaction runs")
        sheet.merge_range("B3:B5", "Study")
        sheet.merge_range("C3:D3", "Feedstock")
        sheet.merge_range("E3:F3", "Char")
        sheet.write_row("C4", ["C", "HHV", "C", "Yield", "Date"])
        sheet.write_row("C5", ["wt%", "MJ/kg", "wt%"])
        sheet.merge_range("B6:B7", "Li 2020")
        sheet.write("B8", "Su 2021")
        sheet.write_column("C6", [1.234, "48,5", "47,5\xa0"])
        sheet.write_column("D6", [18.5, 19, 20])
        sheet.write_column("E6", [55, 56])
        sheet.write_formula("E8", "=1/0", None, "#DIV/0!")
        sheet.write_column("F6", [0.825, 0.07, 0.6], percent)
        sheet.write_column("G6", [datetime.date(2024, 2, number) for number in (1, 2, 3)], day)
    return path


def test_a_laboratory_workbook(laboratory):
    table = read_table(laboratory)
    assert list(table.frame) == ["Study", "Feedstock / C (wt%)", "HHV (MJ/kg)", "Char / C (wt%)", "Yield (%)", "Date"]
    assert list(table.rows) == [6, 7, 8]
    assert list(table.text("Study")) == ["Li 2020", "Li 2020", "Su 2021"]
    assert list(table.frame["Feedstock / C (wt%)"]) == [1.234, 48.5, 47.5]
    assert list(table.frame["Yield (%)"]) == [82.5, 7, 60]
    assert table.unreadable == {"Char / C (wt%)": {8: "#DIV/0!"}}
    assert table.headings["HHV (MJ/kg)"] == ("Feedstock", "HHV (MJ/kg)")
    assert table.times("Date")[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_as_libreoffice_saves_it(laboratory, need, suffix):
    office, folder = need(shutil.which("soffice"), "LibreOffice"), laboratory.parent
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(
        [office, profile, "--headless", "--convert-to", suffix, "--outdir", folder, laboratory],
        check=True,
        capture_output=True,
        timeout=120,
    )
    table, expected = read_table(laboratory.with_suffix(f".{suffix}")), read_table(laboratory)
    same = ["Feedstock / C (wt%)", "HHV (MJ/kg)", "Char / C (wt%)", "Date"]
    same += ["Yield (%)"] if suffix == "ods" else []
    pd.testing.assert_frame_equal(table.frame[same], expected.frame[same])


def test_sheets(tmp_path, remarks):
    path = save(
        tmp_path / "b.xlsx", Notes=[["Read me"], ["Version", 2]], Empty=[], Runs=RUNS, More=[RUNS[0], ["ash", 900, 0.4]]
    )
    table = read_table(path)
    assert list(table.frame["ER"]) == [1.234, 0.3]
    assert "'Runs'" in remarks(table) and "'More'" in remarks(table)
    for other in (read_table(path, sheet="more"), read_table(path, sheet="4"), read_table(f"{path}#More")):
        assert list(other.frame["T"]) == [900]
    with pytest.raises(StokerError, match=r"no sheet 'Data'\. Give --sheet one of: 'Notes'"):
        read_table(path, sheet="Data")


def test_an_unfilled_sheet_does_not_give_way_to_its_guide(tmp_path):
    path = save(tmp_path / "b.xlsx", Runs=RUNS[:1], Guide=[["Column", "From", "To"], ["T", 600, 1000]])
    with pytest.raises(StokerError, match=r"no rows of data.*'Runs'"):
        read_table(path)


def test_a_stray_cell_far_away_is_refused_before_it_fills_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, RUNS[0])
        sheet.write(200_000, 299, "x")
    with pytest.raises(StokerError, match=r"last filled cell.*60,000,300 cells"):
        read_table(tmp_path / "b.xlsx")


def test_a_file_is_known_by_its_content(tmp_path):
    frame = pd.DataFrame(RUNS[1:], columns=RUNS[0]).astype({"T": float})
    frame.to_csv(tmp_path / "text.xls", sep="\t", index=False)
    frame.set_index("Fuel").to_parquet(tmp_path / "runs.pq")
    for path in (tmp_path / "text.xls", tmp_path / "runs.pq", save(tmp_path / "book.csv", Runs=RUNS)):
        pd.testing.assert_frame_equal(read_table(path).frame, frame)
