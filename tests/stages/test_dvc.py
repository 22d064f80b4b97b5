"""The checkout's own pipeline under real DVC."""

import contextlib
import json
import re
import shutil
from pathlib import Path

from tests.helpers import ROOT, read_csv, shell, write_table
from udgcli.settings import load_settings
from udgcli.settings.rendering import render_params


def ran(*words):
    return set(re.findall(r"Running stage '(.*)'", shell("dvc", *words))) - {"configure"}


def outdated():
    """The stages that `dvc repro` would start with."""
    return set(json.loads(shell("dvc", "status", "--json"))) - {"configure"}


def test_dvc_reruns_only_what_a_change_touches():
    Path("origin/.dvc").mkdir(parents=True)
    for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / name, Path("origin", name))
    write_table("origin/table.csv", sites=("01", "1", "$(São Paulo)", "none"))
    grid = ["methods=[scl,simclr]", "targets=[01+Sao_Paulo]", "steps=3", "label_fractions=[1]", "probes=[linear]"]
    Path("origin/params.yaml").write_text(
        render_params(load_settings(None, ["dataset=table", "source=table.csv", *grid]))
    )
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"], ["clone", *identity, ".", "../clone"]):
        shell("git", *words, cwd="origin")

    with contextlib.chdir("clone"):
        scl, simclr = (
            {f"{stage}@{name}-01+Sao_Paulo-0" for stage in ("pretrain", "extract", "probe")}
            for name in ("scl", "simclr")
        )
        assert ran("repro") == {"prepare-data", "report"} | scl | simclr
        assert {row["domain"] for row in read_csv("out/report/results.csv") if row["role"] == "ood"} == {
            "01",
            "$(São Paulo)",
        }
        assert shell("git", "status", "--short").split() == ["??", "dvc.lock"]
        assert ran("repro") == set()
        # From here on, DVC is asked about the report and the probes, which spares their start-up.
        assert ran("exp", "run", "-S", "lambda2=1e-5", "probe") == scl
        assert load_settings().lambda2 == 1e-5
        assert outdated() == {"report"}
        assert ran("exp", "run", "-S", "features=backbone", "configure") == set()
        assert outdated() == {"report"} | {name for name in scl | simclr if "probe" in name}
