from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from udgcli.common.errors import InputError
from udgcli.settings import Settings, fingerprints, load_settings
from udgcli.settings.loading import build_settings
from udgcli.settings.preset_files import preset_summaries, read_preset
from udgcli.settings.rendering import render_params
from udgcli.stages.workspace import Workspace


@pytest.mark.parametrize(
    ("override", "key", "expected"),
    [
        ("learning_rate=1e-5", "learning_rate", 1e-5),
        ("methods=[scl,domclp]", "methods", ["scl", "domclp"]),
        ("methods=scl", "methods", ["scl"]),
        ("targets=[0,01,NA,a+b]", "targets", ["0", "01", "NA", "a+b"]),
        ("params.yaml:lambda2=1.5", "lambda2", 1.5),
        ("source=a b#c: d.csv", "source", "a b#c: d.csv"),
        ("source=", "source", ""),
        ("epochs=null", "epochs", None),
        ("flip=false", "flip", False),
        ("pretrained=true", "pretrained", True),
        ("pretrained=w.safetensors", "pretrained", "w.safetensors"),
        ("feature_columns=[*_thickness,'a,b']", "feature_columns", ["*_thickness", "a,b"]),
        ("missing_values={chol:[0]}", "missing_values", {"chol": ["0"]}),
        ("missing_values.chol=0", "missing_values", {"chol": ["0"]}),
        ("missing_values=[-999]", "missing_values", {"*": ["-999"]}),
        ("label_fractions=[1,0.1]", "label_fractions", [0.1, 1]),
    ],
)
def test_overrides_are_cast_to_their_types(override, key, expected):
    assert getattr(load_settings(None, [override]), key) == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("lamda2=1", "Unknown setting 'lamda2'. Did you mean 'lambda2'"),
        ("domclp.cluster=[3]", "Did you mean 'domclp.clusters'"),
        ("domclp=3", "is a section"),
        ("tau_s=0", "tau_s cannot be '0': it should be greater than 0"),
        ("tau_s=nan", "tau_s cannot be"),
        ("steps=2.5", "steps cannot be '2.5'"),
        ("simclr.temperature=-1", "simclr.temperature cannot be"),
        ("kernel=rbf", "'gaussian'"),
        ("learning_rate=fast", "'auto', or a valid number"),
        ("label_fractions=[0,1]", "label_fractions cannot be '0'"),
        ("seeds=[1,1]", "1 is listed twice"),
        ("methods=[]", "at least one"),
        ("targets=[a;b]", "slug"),
        ("targets=[a+none]", "different domains"),
        ("methods=[scl", "Write a list"),
        ("steps", "key=value"),
    ],
)
def test_a_mistake_names_its_setting(override, message):
    with pytest.raises(InputError, match=message):
        load_settings(None, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 1\nsteps: 2\n", "line 2: 'steps' is set twice"),
        ("steps: [1\n", "not valid YAML"),
        ("- steps\n", "key: value"),
        ("targets: [01]\n", "Write '01'"),
        ("feature_columns: [*_thickness]\n", "single quotes"),
    ],
)
def test_a_bad_file_is_explained(text, message):
    Path("params.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings()


def test_a_named_file_must_exist():
    with pytest.raises(InputError, match=r"absent\.yaml"):
        load_settings(Path("absent.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    Path("params.yaml").write_bytes("classes: [é, no]\r\nlearning_rate: 1e-05\r\n".encode(encoding))
    assert (load_settings().classes, load_settings().learning_rate) == (["é", "no"], 1e-5)


def test_steps_on_the_command_line_beat_the_files_epochs():
    Path("params.yaml").write_text("epochs: 3\n")
    assert (load_settings().epochs, load_settings(None, ["steps=5"]).epochs) == (3, None)


@given(
    st.lists(st.text() | st.sampled_from(["null", "01", "1e3", "no", "~", "${a}"]), unique=True, max_size=4),
    st.floats(1e-12, 1e20),
)
def test_rendered_settings_read_back_the_same_here_and_in_dvc(tmp_path_factory, names, rate):
    settings, path = (
        build_settings({"classes": names, "learning_rate": rate}),
        tmp_path_factory.getbasetemp() / "p.yaml",
    )
    path.write_text(render_params(settings), encoding="utf-8")
    assert load_settings(path) == settings
    empty_sections = {"missing_values": None, "rename_values": None}
    assert YAML(typ="safe", pure=True).load(path) == settings.as_dict() | empty_sections


@pytest.mark.parametrize("name", preset_summaries())
def test_every_preset_is_valid_and_has_a_control(name):
    settings = Workspace(build_settings(read_preset(name)), Path("out"), Path("data")).settings
    assert settings != Settings()
    assert "untrained" in settings.methods


def test_the_code_hash_follows_imports(tmp_path, monkeypatch):
    package = tmp_path / "udgcli"
    package.mkdir()
    (package / "stage.py").write_text("def run():\n    from udgcli import (\n        used,\n    )\n")
    monkeypatch.setattr(fingerprints, "_PACKAGE_PARENT", tmp_path)
    monkeypatch.setattr(fingerprints, "_scan", fingerprints._scan.__wrapped__)
    hashes = []
    for used, unused in ((1, 1), (1, 2), (2, 2)):
        (package / "used.py").write_text(f"value = {used}")
        (package / "unused.py").write_text(f"value = {unused}")
        hashes.append(fingerprints.code_hash(["udgcli.stage"]))
    assert hashes[0] == hashes[1] != hashes[2]
