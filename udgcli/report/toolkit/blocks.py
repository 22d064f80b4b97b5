"""The parts of a report, as plain text and bytes. Whatever writes them out does the escaping."""

from dataclasses import dataclass, field

from udgcli.report.toolkit.charts import Forest, Plots

NOTHING = "-"
# Follows a score on a target that the augmentation imitates.
MATCH_MARK = "*"


@dataclass(frozen=True)
class Row:
    cells: list[str]
    best: frozenset[int] = frozenset()
    """The positions of the cells that lead their column."""
    is_published: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files."""
    title: str
    caption: str
    header: list[str]
    rows: list[Row]
    text_columns: int = 1
    notes: list[str] = field(default_factory=list)
    is_grouped: bool = False
    """The first column names groups of rows."""
    is_folded: bool = False
    """The page shows it on request."""
    ends_in_quotes: bool = False
    """Its last column holds long text, which wraps."""


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    png: bytes
    inches: tuple[float, float]


@dataclass(frozen=True)
class Statements:
    """A list of whole sentences."""

    title: str
    statements: list[str]


Block = Table | Picture | Statements | Forest | Plots


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: list[Block]
    has_two_columns: bool = False

    @classmethod
    def of(cls, name: str, title: str, *blocks: Block | None, has_two_columns: bool = False) -> "Section":
        """Leaves out what the data gave no cause to make."""
        kept = [block for block in blocks if block and (not isinstance(block, Table) or block.rows)]
        return cls(name, title, kept, has_two_columns)
