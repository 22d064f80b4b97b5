import os

# Tests run side by side, and their networks are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path_factory, monkeypatch):
    """No test sees the checkout's params.yaml, or leaves state in it."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    monkeypatch.delenv("DVC_ROOT", raising=False)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("UDG_TEST_DATA"):
        pytest.skip("UDG_TEST_DATA does not name a folder of real data")
    return Path(os.environ["UDG_TEST_DATA"])


@pytest.fixture(scope="session")
def digit_store(tmp_path_factory):
    from udgcli.settings import Settings
    from udgcli.stages.prepare import prepare_store

    return prepare_store(Settings(), tmp_path_factory.mktemp("digits"))
