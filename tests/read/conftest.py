import pytest

from stoker.read import read_table


@pytest.fixture
def read(tmp_path):
    """`read("a,b\\n1,2")` reads that text as a file."""

    def from_text(text, encoding="utf-8", name="runs.csv", **keywords):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_table(tmp_path / name, **keywords)

    return from_text


@pytest.fixture(scope="session")
def remarks():
    """All of a table's findings, as one text."""
    return lambda table: " ".join(finding.message for finding in table.findings)
