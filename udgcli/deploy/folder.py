"""A bundle's folder: which files are its own, and replacing them without losing anything of the user's."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from udgcli.common.console import notice
from udgcli.common.errors import InputError, some
from udgcli.common.files import check_writable, hash_file, is_record, read_record, replacing_files
from udgcli.deploy.manifest import FORMAT_VERSION, MANIFEST, Description, Manifest, read_manifest

ONNX, SUMMARY, CORRECTION = "model.onnx", "sites.safetensors", "correction.safetensors"
MOST_PARTS = 100
PARTS = [
    f"{stem}{f'-{number}' if number > 1 else ''}.safetensors"
    for stem in ("model", "probe")
    for number in range(1, MOST_PARTS + 1)
]
"""The names that the encoders and the members take in turn."""
FILES = (MANIFEST, *PARTS, CORRECTION, SUMMARY, ONNX)
CARDS = ("card.html", "card.md")
SCRIPT = "predict.py"


def check_destination(destination: Path, extras: Collection[str] = CARDS) -> None:
    """Refuse, before any work, a folder that a bundle with these extra files cannot be saved in. It makes nothing."""
    nearest = next(path for path in (destination, *destination.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give a folder to write to.")
    clashes = [name for name in (*FILES, *extras) if (destination / name).exists()]
    if clashes and not is_record(destination / MANIFEST) and not (destination / ".swapping").exists():
        raise InputError(
            f"{destination} already holds {some(clashes)}, and no intact {MANIFEST} shows that udg wrote there. "
            "Choose another folder, or remove those files."
        )
    check_writable(nearest, "Choose another --to.")


def check_not_ancestor(destination: Path, description: Description) -> None:
    """Refuse to put an adapted bundle in place of one that was never adapted, or of one that it descends from."""
    earlier = _manifest_in(destination)
    if earlier and earlier.adaptations == description.adaptations[: len(earlier.adaptations)]:
        raise InputError(
            f"--to would overwrite the original model in {destination}, which adapting cannot bring back. "
            "Choose another folder."
        )


def _check_still_predicts(destination: Path, new: Path) -> None:
    earlier = _manifest_in(destination)
    if earlier and earlier.members and not read_manifest(new).members:
        raise InputError(
            f"{destination} holds a model that predicts, and the new one had no labels, so it can only embed. "
            "Check that the labels were found, or choose another --to."
        )


def _manifest_in(folder: Path) -> Manifest | None:
    try:
        return read_manifest(folder)
    except InputError:
        return None


@contextmanager
def replacing_bundle(destination: Path, extras: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder whose files replace the bundle's. The old card and script go, or aside if edited."""
    check_destination(destination, extras)
    written: dict[str, str] = {}
    with suppress(InputError, TypeError, ValueError):
        written = dict(read_record(destination / MANIFEST, FORMAT_VERSION, "").get("extras", {}))
    cards = [name for name in {*CARDS, SCRIPT, *extras} if name in written or name in extras]
    with replacing_files(destination, (*FILES, *cards), MANIFEST) as folder:
        yield folder
        _check_still_predicts(destination, folder)
        for path in (destination / name for name in sorted(cards)):
            if path.is_file() and (digest := hash_file(path)) != written.get(path.name):
                kept = path.rename(path.with_name(f"earlier-{digest[:6]}-{path.name}"))
                notice(f"{path} was edited and belongs to the earlier model, so it is now {kept.name}.")
