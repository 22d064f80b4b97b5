import pytest

from udgcli.datasets import hash_cache


@pytest.fixture(autouse=True)
def _private_hash_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(hash_cache, "STATE_DIR", tmp_path_factory.mktemp("state"))
