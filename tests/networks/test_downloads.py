from unittest.mock import Mock

import huggingface_hub
import pytest
import timm
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from tests.networks.tiny import tiny_model, write_tiny_model
from udgcli.common.errors import InputError
from udgcli.networks import create_backbone
from udgcli.settings.backbones import DownloadFailed

COMMIT = "c" * 40


def answer(kind, status):
    return kind(f"{status} Client Error", response=Mock(status_code=status, headers={}))


def not_cached(cause):
    error = errors.LocalEntryNotFoundError("Please check your connection.")
    error.__cause__ = cause
    return error


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the hub's client. It serves the files of `hub.folder`."""

    def serve(repo_id, filename, **_):
        if not (client.folder / filename).exists():
            raise answer(errors.RemoteEntryNotFoundError, 404)
        return str(client.folder / filename)

    client = Mock(side_effect=serve, folder=tmp_path / COMMIT)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", client)
    monkeypatch.setattr(timm.models._hub, "hf_hub_download", client)
    return client


@pytest.mark.parametrize(("name", "kind"), [("owner/model", "dinov2"), ("hf-hub:owner/model@v1", "timm")])
def test_the_commit_is_recorded_and_asked_for_again(name, kind, hub):
    write_tiny_model(hub.folder, kind)
    published = create_backbone(name, 3, 32).published
    assert (published.name, published.revision, published.licence) == (name, COMMIT, "mit")
    assert hub.call_args_list[0].kwargs["revision"] == ("v1" if "@" in name else None)
    hub.reset_mock()
    create_backbone(name, 3, 32, False, published)
    hub.assert_not_called()
    create_backbone(name, 3, 32, True, published)
    assert {call.kwargs["revision"] for call in hub.call_args_list} == {COMMIT}


def test_a_copied_cache_needs_no_connection(hub):
    folder = write_tiny_model(hub.folder)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    for file in ("model.safetensors", "README.md", "preprocessor_config.json"):
        (folder / file).unlink()

    def offline(repo_id, filename, **_):
        if not (folder / filename).exists():
            raise not_cached(ConnectionError("No route"))
        return str(folder / filename)

    hub.side_effect = offline
    assert torch.equal(create_backbone("owner/model", 3, 32).model.layernorm.bias, tiny_model().layernorm.bias)


def test_the_size_is_told_before_the_download(hub, monkeypatch, capsys):
    weights = write_tiny_model(hub.folder) / "model.safetensors"
    remote, serve, told = weights.rename("remote"), hub.side_effect, []

    def download(repo_id, filename, **_):
        if filename == weights.name:
            told.append(capsys.readouterr().err)
            remote.rename(weights)
        return serve(repo_id, filename)

    hub.side_effect = download
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda _: Mock(size=812_672_320))
    create_backbone("owner/model", 3, 32)
    assert "813 MB" in told[0]


@pytest.mark.parametrize("name", ["owner/model", "resnet10t"])
@pytest.mark.parametrize(
    ("error", "message"),
    [
        (answer(errors.RepositoryNotFoundError, 401), "was not found"),
        (not_cached(answer(errors.HfHubHTTPError, 404)), "was not found"),
        (answer(errors.GatedRepoError, 403), "refused access"),
        (not_cached(ConnectionError("No route")), r"\(No route\). Check the connection"),
    ],
)
def test_each_failed_download_has_its_message(name, error, message, hub):
    hub.side_effect = error
    with pytest.raises(DownloadFailed, match=message):
        create_backbone(name, 3, 32, True)


def test_timms_weights_are_recorded_and_wrong_ones_are_no_failed_download(hub, monkeypatch):
    hub.folder.mkdir()
    file, weights = hub.folder / "model.safetensors", timm.create_model("resnet10t").state_dict()
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: str(file))
    save_file(weights, file)
    backbone = create_backbone("resnet10t", 3, 32, True)
    assert torch.equal(backbone.model.conv1[0].weight, weights["conv1.0.weight"])
    assert (backbone.published.revision, backbone.published.licence) == (COMMIT, "apache-2.0")
    create_backbone("resnet10t", 3, 32, True, backbone.published)
    assert hub.call_args.kwargs["revision"] == COMMIT

    for damage in (lambda: save_file(weights | {"bn1.weight": torch.ones(3)}, file), lambda: file.write_text("?")):
        damage()
        with pytest.raises(InputError, match="damaged or do not fit") as raised:
            create_backbone("resnet10t", 3, 32, True)
        assert not isinstance(raised.value, DownloadFailed)
