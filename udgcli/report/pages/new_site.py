"""The pages of `udg check`, `udg evaluate` and `udg suggest`. Drawing is imported only when a page is asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from udgcli.common.errors import some
from udgcli.common.written import writing_output
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.destinations import check_file, check_suffix
from udgcli.deploy.samples import NewSamples
from udgcli.evaluation.metrics import METRICS, plain_number
from udgcli.report.pages.previews import with_previews
from udgcli.report.toolkit.blocks import NOTHING, Picture, Row, Section, Table
from udgcli.report.toolkit.measure import capital
from udgcli.report.toolkit.page import Page

if TYPE_CHECKING:
    from udgcli.deploy.check import Check
    from udgcli.deploy.scoring import Scores

CHECK, EVALUATE, SUGGEST = "udg check", "udg evaluate", "udg suggest"
MOST_ROWS = 40


@dataclass(frozen=True)
class SitePages:
    bundle: Bundle
    samples: NewSamples

    def check_destination(self, path: Path | None, force: bool = False, refusal: str = "") -> None:
        if path:
            check_suffix(path, ".html")
            check_file(path, self.samples.inputs(), force, refusal)

    @staticmethod
    def write(page: Page, path: Path) -> Path:
        with writing_output(path) as partial:
            partial.write_text(page.html(), encoding="utf-8")
        return path

    def check(self, answer: "Check") -> Page:
        from udgcli.report.figures import site

        unlisted = len(answer.columns) - MOST_ROWS
        columns = Table(
            "columns",
            "Columns that moved or went blank",
            "Against the training sites that this one resembles most. A range leaves out the extremes, and that of "
            "training covers all its sites. A column far outside it may be in another unit.",
            ["Column", "Change", "Here", "In training", "Fraction of cells"],
            [
                Row([each.column, each.kind, each.here, each.in_training, f"{each.share:.0%}"])
                for each in answer.columns[:MOST_ROWS]
            ],
            4,
            [f"{unlisted:,} more are listed by --json."] if unlisted > 0 else [],
        )
        novelty = {each["id"]: f"{each['novelty']:.2f}" for each in answer.strangest}
        title = "The strangest samples"
        caption = "A novelty above 1 lies further from every training site than 99% of their own samples do."
        table = Table("strangest", title, caption, ["Id", "Novelty"], [Row(list(item)) for item in novelty.items()])
        strangest = self._with_samples(table, {name: f"novelty {each}" for name, each in novelty.items()})
        sections = [
            Section.of("distance", "Distance", site.distances(answer.distance, answer.training_distances), columns),
            Section.of("strangest", "Samples", *strangest),
            Section.of("mix", "Predictions", site.class_mix(answer.class_mix, answer.training_mix)),
        ]
        footer = "No label was read. A change in what the labels mean cannot be seen without them."
        return self._page(CHECK, answer.sentences(), f"{answer.n:,} samples", sections, footer)

    def scores(self, answer: "Scores") -> Page:
        from udgcli.report.figures import site

        ranges = answer.expected["ranges"] if answer.expected else {}
        header = ["Score", "Here", "95% interval"]
        if any(ranges.values()):
            header.append("At the card's held-out sites")
        rows = []
        for name, score in answer.scores.items():
            metric = METRICS[name]
            cells = [
                metric.format(score),
                answer.interval(name),
                " to ".join(map(metric.format, ranges.get(name) or ())),
            ]
            rows.append(Row([capital(metric.title), *(cell or NOTHING for cell in cells)][: len(header)]))
        scores = Table("scores", "Every score", "The intervals are over this site's labelled samples.", header, rows)
        if answer.classes:
            figure = site.confusion_matrix(answer.confusion, answer.classes, len(self.bundle.classes))
        else:
            figure = site.predicted_against_true(answer.points)
        title = f"The {'most confident' if answer.classes else 'largest'} mistakes"
        caption = "Look at their labels first: some may be wrong."
        if answer.classes:
            header = ["Id", "Label", "Predicted", "Confidence"]
            cells_of = {
                each["id"]: [each["label"], each["predicted"], f"{each['confidence']:.0%}"] for each in answer.mistakes
            }
        else:
            header = ["Id", "Label", "Predicted"]
            cells_of = {
                each["id"]: [plain_number(each["label"]), plain_number(each["predicted"])] for each in answer.mistakes
            }
        listed = [Row([name, *cells]) for name, cells in cells_of.items()]
        notes = {
            name: "\n".join([label, f"taken for {answered}", *rest])
            for name, (label, answered, *rest) in cells_of.items()
        }
        table = Table("mistakes", title, caption, header, listed, 3 if answer.classes else 1)
        mistakes = self._with_samples(table, notes)
        sections = [Section.of("scores", "Scores", scores, figure), Section.of("mistakes", "Mistakes", *mistakes)]
        return self._page(EVALUATE, answer.sentences(), f"{answer.n:,} labelled samples", sections)

    def contact_sheet(self, ids: list[str], file_name: str) -> Page:
        """It shows no prediction, which would sway whoever labels."""
        classes = self.bundle.classes
        answers = "Each label is a number." if self.bundle.model.members else "Write each one's class, or its number."
        sentences = [
            f"{len(ids):,} samples to label in {file_name}.",
            f"The classes are {some(classes, 100)}." if classes else answers,
            "The most useful come first. Leave a label blank where you are unsure.",
        ]
        notes = {name: f"row {row}" for row, name in enumerate(ids, 2)}
        rows = [Row([name, str(row)]) for row, name in enumerate(ids, 2)]
        table = Table("sheet", "Contact sheet", "Rows are numbered as in a spreadsheet.", ["Id", "Row"], rows)
        sections = [Section.of("samples", "Samples", *self._with_samples(table, notes))]
        return self._page(SUGGEST, sentences, f"from {len(self.samples.listing.ids):,} samples", sections)

    def _page(self, kind: str, sentences: list[str], size: str, sections: list[Section], footer: str = "") -> Page:
        description = self.bundle.description
        facts = [size, f"model: {self.bundle.path.resolve().name}" if self.bundle.path else ""]
        facts += [f"trained on {some(description.origin.sources, 4)}"]
        facts += [f"adapted to {each.site}" for each in description.adaptations]
        sections = [section for section in sections if section.blocks]
        return Page(
            self.samples.name,
            [*filter(None, facts)],
            sentences,
            [],
            sections,
            kind=kind,
            footer=footer,
            stands_alone=True,
        )

    def _with_samples(self, table: Table, notes: dict[str, str]) -> list[Table | Picture]:
        """`notes` say by id what the table's other columns do, for samples that are shown as pictures."""
        return with_previews(table, self.samples.source.show(notes) if notes else {}, notes)
