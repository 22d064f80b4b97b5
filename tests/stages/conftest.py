from pathlib import Path

import pytest

from tests.helpers import write_table


@pytest.fixture
def table_project():
    write_table("table.csv")
    Path("params.yaml").write_text(
        "dataset: table\nsource: table.csv\ntargets: [west]\nmethods: [scl]\nsteps: 3\ndevice: cpu\n"
        "label_fractions: [1]\n"
    )


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("udgcli.stages.report.report", lambda *_, **__: None)
    monkeypatch.setattr("udgcli.cli.results.show_report", lambda _: None)
