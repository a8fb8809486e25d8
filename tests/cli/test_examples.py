import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

import stoker

CONTENT = b"a,b\n1,2\n"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A process that names one table on a loopback server, and the folder that is served."""
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "table.csv").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/table.csv"
        data = stoker.PublicData("trial", url, hashlib.sha256(CONTENT).hexdigest(), "this test")
        yield stoker.Process("mine", public_data=[data]), tmp_path / "table.csv"
        server.shutdown()


def test_public_data_is_downloaded_once(published):
    process, served = published
    assert stoker.download(process, "trial").read_bytes() == CONTENT
    served.unlink()
    assert stoker.download(process, "trial").read_bytes() == CONTENT


def test_an_altered_or_missing_download_is_refused(published, tmp_path):
    process, served = published
    served.write_bytes(b"something else")
    with pytest.raises(stoker.StokerError, match="checksum differs"):
        stoker.download(process, "trial")
    served.unlink()
    with pytest.raises(stoker.StokerError, match="Cannot download"):
        stoker.download(process, "trial")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    ("process", "name", "file"),
    [("gasifier", "gil2023", "data_GASIF_biomass.csv"), ("torrefaction", "su2024", "DATAT.xlsx")],
)
def test_the_declared_checksums_are_those_of_the_published_files(shared_data, process, name, file):
    (declared,) = stoker.describe_process(process)["public_data"]
    assert declared["sha256"] == hashlib.sha256((shared_data / "raw" / name / file).read_bytes()).hexdigest()


def test_an_example_is_called_simulated(cli, tmp_path):
    done = cli("example", "torrefaction", "-o", tmp_path / "runs.xlsx", "--rows", 15)
    assert "15 simulated rows" in done.err
    assert len(pd.read_excel(tmp_path / "runs.xlsx", engine="calamine")) == 15
    assert "no simulator" in cli("example", "table").err


def test_processes_lists_columns_and_spaces(cli):
    listed = json.loads(cli("processes", "--json").out)
    assert {"gasifier", "torrefaction", "pellet_nir", "table"} <= {each["name"] for each in listed["processes"]}
    assert all(text in cli("processes", "torrefaction").out for text in ("residence_time", "hidden: 4 to 14"))
    spectral = cli("processes", "pellet_nir").out
    assert "iga_pls" in spectral and "local_pls joins the default from 300 samples" in spectral


def test_the_demo_registers_predicts_and_reports_under_its_own_names(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Workers would import the libraries again, on cores in use.
    done = cli("demo", "-o", tmp_path / "tour")
    assert done.code == 0
    for process in ("gasifier", "torrefaction", "pellet_nir"):
        assert f"{process}: held-out scores on simulated data" in done.out
        model = stoker.load(f"{process}-demo/1")
        predicted = pd.read_csv(tmp_path / "tour" / f"simulated-{process}-predictions.csv")
        assert predicted[model.targets[0].name].notna().all()
        assert "simulated" in (tmp_path / "tour" / f"simulated-{process}-report.html").read_text(encoding="utf-8")
    assert list((tmp_path / "tour").glob("**/*.png"))
