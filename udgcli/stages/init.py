"""A new project folder: settings fitted to the source, the pipeline, and the git repository that DVC needs."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError, some
from udgcli.common.files import replacing_file
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import resolve_target
from udgcli.kinds import kind_named
from udgcli.kinds.defaults import with_defaults
from udgcli.settings import Settings
from udgcli.settings.loading import build_settings, read_overrides
from udgcli.settings.preset_files import read_preset
from udgcli.settings.rendering import render_params
from udgcli.settings.schema import NO_TARGET
from udgcli.stages.outputs import CONFIG, REPORT
from udgcli.stages.workspace import RUN_STAGES, check_name

PACKAGE = Path(__file__).parents[1]
# Lines that are added to these files, which a folder may already have.
ADDED_LINES = {
    ".gitignore": ["/.udg/", "/out/", "/runs/", "/dvc_plots/", "/data/raw/", "/data/prepared/", "/data/.*.lock"],
    ".dvcignore": ["__pycache__/", ".venv/"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
}
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


@dataclass
class Project:
    settings: Settings
    notes: list[str] = field(default_factory=list)
    domains: list[tuple[str, str, int]] = field(default_factory=list)
    """Name, slug and number of samples."""


def init(directory: Path, preset: str | None, source: Path | None, overrides: Sequence[str]) -> Project:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Give a folder for the project.")
    # A wheel carries the pipeline inside the package, and a checkout beside it.
    pipeline = next(path for path in (PACKAGE / "dvc.yaml", PACKAGE.parent / "dvc.yaml") if path.exists()).read_bytes()
    # params.yaml is written last, so udg's pipeline without it is what a failed attempt left.
    taken = [name for name in ("params.yaml", "dvc.yaml") if (directory / name).exists()]
    if taken and (taken != ["dvc.yaml"] or (directory / "dvc.yaml").read_bytes() != pipeline):
        raise InputError(f"{directory} already has {' and '.join(taken)}. Choose another folder.")
    project = _plan(directory, read_preset(preset) if preset else {}, source, read_overrides(overrides))
    if project.settings.source:
        _check_source(directory, directory / project.settings.source)
    files = {name: _with_lines(directory / name, lines) for name, lines in ADDED_LINES.items()}
    files |= {} if (directory / ".dvc/config").exists() else {".dvc/config": DVC_CONFIG.encode()}
    params = render_params(project.settings, kind_named(project.settings.dataset).first_settings)
    files |= {"dvc.yaml": pipeline, "params.yaml": params.encode()}
    for name, content in files.items():
        with replacing_file(directory / name) as partial:
            partial.write_bytes(content)
    try:
        project.notes += _start_repository(directory, list(files))
    except BaseException:
        (directory / "params.yaml").unlink()
        raise
    return project


def _check_source(directory: Path, source: Path) -> None:
    for name in ("data/prepared", *(f"out/{stage}" for stage in (CONFIG, *RUN_STAGES, REPORT))):
        if source.resolve().is_relative_to((directory / name).resolve()):
            raise InputError(f"{source} lies in {name}, which DVC empties. Move it elsewhere, such as data/raw.")


def _plan(directory: Path, preset: dict[str, Any], source: Path | None, overrides: dict[str, Any]) -> Project:
    values = preset | overrides
    project = Project(build_settings(values))
    source = source or (Path(project.settings.source) if project.settings.source else None)
    slugs = make_slugs(kind_named(project.settings.dataset).built_in_domains(project.settings))
    if source is not None:
        from udgcli.kinds.detect import detect_source

        path, home = source.expanduser().absolute(), directory.absolute()
        found = detect_source(path, values)
        # A path inside the project stays relative, so that the folder can move.
        values |= found.overrides | {"source": str(path.relative_to(home) if path.is_relative_to(home) else path)}
        if not preset:
            settings = with_defaults(values | {"source": str(path)})
            if "methods" not in values:
                values = kind_named(settings.dataset).default_grid(settings, values.keys()) | values
        slugs = make_slugs(found.domains)
        project.domains = [(name, slugs[name], count) for name, count in found.domains.items()]
        project.notes = [
            *found.notes,
            *([f"{len(found.classes)} classes: {some(found.classes, 12)}."] * bool(found.classes)),
        ]
    elif not slugs:
        project.notes.append("Set `source` in params.yaml to your copy of the data, and `targets` to its domains.")

    every_domain = list(slugs.values()) if len(slugs) > 1 else [NO_TARGET]
    if "targets" not in values and (source is not None or project.settings.dataset != Settings().dataset):
        values["targets"] = every_domain
    try:
        for target in build_settings(values).targets if slugs else []:
            resolve_target(target, slugs)
    except InputError:
        if "targets" in overrides:
            raise
        project.notes.append(
            "The preset's targets are not this source's domains, so each of those is a target instead."
        )
        values["targets"] = every_domain
    project.settings = with_defaults(values)
    for method in project.settings.methods:
        check_name(method, project.settings)
    return project


def _with_lines(path: Path, lines: list[str]) -> bytes:
    existing = path.read_bytes().splitlines() if path.exists() else []
    return b"\n".join([*existing, *(line.encode() for line in lines if line.encode() not in existing), b""])


def _start_repository(directory: Path, names: list[str]) -> list[str]:
    """DVC needs a repository, and its experiments a commit. The user's own history is left alone."""
    if shutil.which("git") is None:
        return ["git is not installed, and DVC needs it. `udg run` works without either."]

    def git(*words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *words], cwd=directory, capture_output=True, text=True, check=False)

    if (directory / ".git").exists() and git("rev-parse", "HEAD").returncode == 0:
        return ["This folder already has a git history. Commit the new files before `dvc exp run`."]
    steps = [git("init", "-q"), git("add", "-f", "--", *names)]
    has_identity = git("var", "GIT_AUTHOR_IDENT").returncode == 0
    identity = [] if has_identity else ["-c", "user.name=udg", "-c", "user.email=udg@localhost"]
    steps.append(git(*identity, "commit", "-q", "-m", "Start a udg project", "--", *names))
    if failed := next((step for step in steps if step.returncode), None):
        return [f"git could not commit the new files ({failed.stderr.strip()}). Commit them before `dvc exp run`."]
    return [] if has_identity else ["Set git's user.name and user.email before `dvc exp run`, which needs them."]
