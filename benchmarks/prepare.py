"""Time and private memory of preparing an image source, and of one with ten times as many images. Linux only.

python -m benchmarks.prepare pacs-96px.zip
"""

import argparse
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.memory import watch
from udgcli.kinds.images.files import find_images

PREPARE = """
import sys
from pathlib import Path
from udgcli.stages.prepare import prepare_store
from udgcli.settings.loading import build_settings

prepare_store(build_settings({"dataset": "images", "source": sys.argv[1]}), Path("store"))
"""


def measure(source: Path) -> tuple[float, int]:
    """In a new folder, so with no cached hashes."""
    with tempfile.TemporaryDirectory() as folder:
        return watch([sys.executable, "-c", PREPARE, str(source.absolute())], folder)


def multiply(source: Path, folder: Path, copies: int) -> tuple[Path, int]:
    """A source of the same kind with each image under several names, and the number of images in the original."""
    larger = folder / ("images" if source.is_dir() else "images.zip")
    with ExitStack() as stack:
        archive = None if source.is_dir() else stack.enter_context(zipfile.ZipFile(larger, "w"))
        entries = find_images(source, "auto", stack, []).images
        for entry in entries:
            with entry.open() as file:
                content = file.read()
            for copy in range(copies):
                name = Path(entry.id).with_stem(f"{Path(entry.id).stem}-{copy}")
                if archive:
                    archive.writestr(name.as_posix(), content)
                else:
                    (larger / name).parent.mkdir(parents=True, exist_ok=True)
                    (larger / name).write_bytes(content)
    return larger, len(entries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a folder or an archive of images")
    parser.add_argument("--copies", type=int, default=10, help="how many times larger the second source is")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        larger, count = multiply(arguments.source, Path(folder), arguments.copies)
        results = [(count, *measure(arguments.source)), (count * arguments.copies, *measure(larger))]
    for images, seconds, peak in results:
        print(f"{images:>9,} images  {seconds:6.1f} s  {peak / 2**20:5.0f} MiB private")
    print(f"{arguments.copies} times the images took {results[1][2] / results[0][2]:.2f} times the private memory.")


if __name__ == "__main__":
    main()
