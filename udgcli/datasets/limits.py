"""The largest inputs that the readers accept. docs/inputs.md, image-inputs.md and your-graphs.md list them."""

from udgcli.common.errors import InputError

GIB = 2**30

IMAGE_PIXELS = 200_000_000
# Pixels times bands.
IMAGE_VALUES = 4 * IMAGE_PIXELS
IMAGE_BYTES = GIB
FILES = 5_000_000
FOLDER_DEPTH = 32
ARCHIVE_BYTES = 512 * GIB
# An archive that unpacks to more than IMAGE_BYTES may grow by this factor at most.
ARCHIVE_GROWTH = 200

TABLE_BYTES = 2 * GIB
TABLE_CELLS = 250_000_000
TABLE_COLUMNS = 100_000
CATEGORIES = 1_000

GRAPH_NODES, GRAPH_EDGES = 100_000, 1_000_000
MOLECULE_ATOMS = 2_000
ALL_NODES, ALL_EDGES = 50_000_000, 200_000_000
GRAPH_FILE_BYTES = GIB

TEXT_FILE_BYTES = 2**26


def check_limit(what: str, amount: int, limit: int, unit: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{what} is past the limit of {limit:,} {unit}. {remedy}")
