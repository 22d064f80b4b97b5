"""The one rule on outputs: udg replaces only what udg wrote, and never a file that it reads."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from udgcli.common.errors import InputError, some
from udgcli.common.files import MARKER, check_writable, is_record, project_path, replacing_folder, state_folder
from udgcli.common.user_code import is_user_code, user_path
from udgcli.settings.backbones import model_folder
from udgcli.stages.dependencies import STAGES
from udgcli.stages.workspace import RUN_STAGES, Workspace

CONFIG, REPORT = "config", "report"
_MARKS = ("data.json", "report.json", *(f"{stage}*.json" for stage in RUN_STAGES))
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", "~$*", ".~lock.*")


def foreign_files(folder: Path, stage: str) -> list[str]:
    """The files in a stage's folder that udg did not write, as relative paths."""
    names = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in (*files, *links)]
    names = [name for name in sorted(names) if name != MARKER and not _matches(name.rpartition("/")[2], _LITTER)]
    if stage == CONFIG:
        return [name for name in names if not (_matches(name, _MARKS) and is_record(folder / name))]
    if stage == REPORT and (folder / MARKER).is_file():
        written = (folder / MARKER).read_text(encoding="utf-8", errors="replace").splitlines()
        return [name for name in names if name not in written]
    # A run's key is no name that a user would give a folder, so a run whose record is damaged can be made again.
    is_ours = stage in RUN_STAGES or (folder / MARKER).exists()
    if is_ours or is_record(folder / STAGES[stage].record) or names == ["experiments.csv"]:
        return [name for name in names if not _matches(name, (STAGES[stage].record, *STAGES[stage].outputs))]
    return names


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _check_ours(folder: Path, stage: str) -> list[str]:
    """A folder that udg never wrote to is refused. Returns the files that a user has added to one of udg's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and udg needs that name for a folder. Choose another --out.")
    foreign = foreign_files(folder, stage)
    is_ours = stage in RUN_STAGES or (folder / MARKER).exists() or is_record(folder / STAGES[REPORT].record)
    if foreign and (stage == CONFIG or not is_ours):
        raise InputError(
            f"{folder} holds {some(foreign, 3)}, which udg did not write. Choose another --out, or move that away."
        )
    return foreign


@contextmanager
def replacing_output(destination: Path, stage: str) -> Iterator[Path]:
    """Yield an empty folder that takes the place of a stage's output. Files that the user put there are kept."""
    _check_ours(destination, stage)
    with replacing_folder(destination) as folder:
        yield folder
        if stage == REPORT:
            # Its figures vary, so they are listed. The marker also keeps them from being read as samples.
            written = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
            (folder / MARKER).write_text("\n".join(written), encoding="utf-8")
        for name in _check_ours(destination, stage):
            if (folder / name).exists():
                raise InputError(f"udg did not write {destination / name}, and needs that name. Move the file away.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(destination / name, folder / name, follow_symlinks=False)


def check_outputs(workspace: Workspace, *shared: str) -> None:
    """Refuse, before any work, what would go wrong on writing. `shared` names config or report, where one is due."""
    out, folders = workspace.out, _folders(workspace, shared)
    for path in _inputs(workspace):
        for folder in folders:
            if path.resolve().is_relative_to(folder.resolve()):
                raise InputError(f"udg reads {path} and replaces {folder}. Move it out, or choose another --out.")
    for name in shared:
        _check_ours(out / name, name)
    is_ours = not out.exists() or {path.name for path in out.glob("[!.]*")} <= {*STAGES, CONFIG}
    for folder in (out, *(out / name for name in (*RUN_STAGES, *shared) if os.path.lexists(out / name))):
        check_writable(folder, "Choose another --out.")
    state_folder()
    if is_ours and out.resolve() != Path.cwd():
        (out / MARKER).touch()


def check_dvc_outputs(workspace: Workspace) -> None:
    """DVC empties a stage's outputs before it runs the stage, so they must hold nothing else."""
    data = workspace.data
    for path in _inputs(workspace):
        if path.resolve().is_relative_to(data.resolve()) or path.resolve().is_relative_to(project_path(str(data))):
            raise InputError(f"{path} lies in {data}, which DVC empties. Move it elsewhere, such as data/raw.")
    cleared = {data: "data"} | _folders(workspace, [REPORT])
    for folder, stage in cleared.items() if "DVC_STAGE" in os.environ else ():
        foreign = foreign_files(folder, stage)
        if stage == REPORT:
            foreign = [name for name in foreign if name.startswith(("tables/", "figures/"))]
        if foreign := [name for name in foreign if not name.startswith((".partial/", ".swapping"))]:
            raise InputError(f"{folder} holds {some(foreign, 3)}, which DVC would delete. Move that elsewhere.")


def _folders(workspace: Workspace, shared: tuple[str, ...] | list[str]) -> dict[Path, str]:
    folders: dict[Path, str] = {workspace.folder(stage, run): stage for stage in RUN_STAGES for run in workspace.grid}
    return folders | {workspace.out / name: name for name in shared}


def _inputs(workspace: Workspace) -> set[Path]:
    settings = workspace.settings
    paths = {project_path(settings.source) if settings.source else None}
    for name in settings.methods:
        own = settings.of(name)
        paths |= {model_folder(own.backbone), project_path(own.pretrained) if isinstance(own.pretrained, str) else None}
        paths |= {user_path(code) for code in (settings.method_of(name), own.augment) if is_user_code(code)}
    return {path for path in paths if path}
