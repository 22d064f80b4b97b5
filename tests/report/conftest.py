import contextlib
from types import SimpleNamespace

import pytest

from tests.helpers import udg, write_images, write_table

TINY = {"steps": 3, "batch_size": 16, "label_fractions": "[0.5,1]", "folds": 2, "track_code": False}


def _run(folder, **settings):
    with contextlib.chdir(folder):
        output = udg("run", "--out", folder / "runs", **TINY, **settings)
    return SimpleNamespace(out=folder / "runs", report=folder / "runs/report", settings=TINY | settings, output=output)


@pytest.fixture(scope="session")
def table_grid(tmp_path_factory):
    """Two methods and two seeds, on sites and labels whose names look like markup."""
    folder = tmp_path_factory.mktemp("table")
    source = write_table(folder / "sites.csv", ("<b>x</b>", "=1+1", "_a_b% $x^$ [red]"), ("<img src=x>", "$\\y$"))
    return _run(folder, dataset="table", source=source, methods="[scl,raw]", targets="[b_x_b]", seeds="[0,1]")


@pytest.fixture(scope="session")
def image_grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    source = write_images(folder / "pictures")
    return _run(folder, dataset="images", source=source, methods="[scl,raw]", targets="[west,none]")
