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
from udgcli.settings import Settings
from udgcli.settings.loading import build_settings, read_overrides
from udgcli.settings.preset_files import read_preset
from udgcli.settings.rendering import render_params
from udgcli.stages.outputs import CONFIG, REPORT
from udgcli.stages.planning import every_target, plan_new_grid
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
    if not (directory / ".dvc/config").exists():
        files[".dvc/config"] = DVC_CONFIG.encode()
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
    given = preset | overrides
    if source is None and given.get("source"):
        source = Path(build_settings(given).source)
    path = source.expanduser().absolute() if source else None
    settings, survey = plan_new_grid(path, given)
    project = Project(settings)
    domains = list(survey.domains) if survey else kind_named(settings.dataset).built_in_domains(settings)
    slugs = make_slugs(domains)
    if survey:
        project.domains = [(name, slugs[name], count) for name, count in survey.domains.items()]
        project.notes += survey.notes
        if survey.classes:
            project.notes.append(f"{len(survey.classes)} classes: {some(survey.classes, 12)}.")
    elif not domains:
        project.notes.append("Set `source` in params.yaml to your copy of the data, and `targets` to its domains.")

    changes: dict[str, Any] = {}
    # A path inside the project stays relative, so that the folder can move.
    if path and path.is_relative_to(directory.absolute()):
        changes["source"] = str(path.relative_to(directory.absolute()))
    try:
        for target in settings.targets if domains else []:
            resolve_target(target, slugs)
    except InputError:
        if "targets" in overrides:
            raise
        project.notes.append("The preset's targets are not this source's domains, so each domain is a target.")
        changes["targets"] = every_target(domains)
    project.settings = settings.model_copy(update=changes)
    for method in settings.methods:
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
