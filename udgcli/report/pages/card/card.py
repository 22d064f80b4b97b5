"""The card's parts put together: as a page, as Markdown, and as what `udg fit` prints."""

from dataclasses import dataclass
from functools import cached_property

from udgcli.common.text import counted
from udgcli.deploy.folder import CARDS
from udgcli.deploy.saved import SavedModel
from udgcli.kinds import KINDS
from udgcli.model.comparison import Comparison
from udgcli.model.explanation import explain
from udgcli.model.problem import Problem
from udgcli.model.search import Outcome
from udgcli.report.pages.card import contents, named_classes, opening, scores
from udgcli.report.pages.card.columns import ColumnFindings
from udgcli.report.toolkit.blocks import Section, Statements, Table
from udgcli.report.toolkit.markup import markdown_table, markdown_text
from udgcli.report.toolkit.page import Page

FEW_LABELS = 200
EXPLAINING_SECONDS = {"quick": 0.4, "normal": 1.4, "full": 5.0}
FOOTER = "No member was scored on labels that it had seen. They were then fitted again on all the data."


@dataclass(frozen=True)
class Card:
    bundle: SavedModel
    outcome: Outcome
    subject: str
    """The name of the training data."""
    effort: str = "normal"

    def files(self) -> dict[str, str]:
        """The page and its Markdown, by their names in a bundle."""
        sections = [section for section in self._sections() if section.blocks]
        expected = self.bundle.description.expected
        page = Page(
            self.subject,
            self._facts(),
            self.finding(),
            self.warnings(),
            sections,
            highlight=scores.forest(self._comparison, expected) if self._comparison and expected else None,
            kind="udg model card",
            footer=FOOTER if expected else "",
            stands_alone=True,
        )
        return dict(zip(CARDS, (page.html(), _markdown(page)), strict=True))

    def finding(self) -> list[str]:
        if named_classes.is_unscored(self.outcome):
            return named_classes.finding(self.outcome)
        return opening.finding(self.bundle, self._comparison)

    def warnings(self) -> list[str]:
        expected, labels = self.bundle.description.expected, int(self._problem.is_labelled.sum())
        found = [*self._problem.store.meta.warnings, *self.outcome.warnings, *self.bundle.description.disclosures]
        found += named_classes.warnings(self.outcome)
        if expected and not expected.is_by_site:
            found.append(
                "No site could be held out, so the score is from cross-validation and says nothing of a new site."
            )
        if expected and labels < FEW_LABELS:
            found.append(f"Only {labels} samples have a label, so the scores and the weights are noisy.")
        return found

    def short_table(self) -> Table | None:
        """What `udg fit` prints before its `lines`."""
        return scores.short_site_table(self._comparison) if self._comparison else None

    def lines(self) -> list[str]:
        """What `udg fit` prints at its end."""
        columns = self._columns.sentences() if self._columns else []
        return [*self.finding(), *columns, *(f"Warning: {warning}" for warning in self.warnings())]

    def as_dict(self) -> dict[str, object]:
        """What `udg fit --json` prints."""
        expected, metric = self.bundle.description.expected, self._problem.metric.name
        is_scored = expected is not None and expected.score is not None
        return {
            "metric": metric,
            "expected_score": expected and expected.score,
            "constant_score": expected and expected.constant,
            "beats_constant": self._comparison.is_better if self._comparison and is_scored else None,
            "sites": {site: own[metric] for site, own in expected.sites.items()} if expected else {},
            "weights": {member.name: member.weight for member in self.bundle.model.members},
            "warnings": [*filter(None, [expected and expected.reason]), *self.warnings()],
        }

    @property
    def _problem(self) -> Problem:
        return self.outcome.main.problem

    @cached_property
    def _comparison(self) -> Comparison | None:
        return Comparison(self.outcome.held_out) if self.outcome.held_out else None

    @cached_property
    def _columns(self) -> ColumnFindings | None:
        bundle, explanation = self.bundle, explain(self.outcome, EXPLAINING_SECONDS[self.effort])
        if explanation is None:
            return None
        return ColumnFindings(explanation, bundle.description.columns, bundle.classes, opening.label_name(bundle))

    def _facts(self) -> list[str]:
        problem, meta = self._problem, self._problem.store.meta
        labels = int(problem.is_labelled.sum())
        return [
            f"{len(problem.truth):,} samples of {KINDS[meta.dataset].describe(meta.shape)}",
            f"{labels:,} labelled" if labels else "no labels",
            counted(len(meta.domains), "site"),
        ]

    def _sections(self) -> list[Section]:
        bundle, held_out, expected = self.bundle, self.outcome.held_out, self.bundle.description.expected
        sections, details = [], [contents.data_table(self._problem, self.subject), contents.trial_table(bundle)]
        if held_out and expected and self._comparison:
            agreement = scores.agreement(held_out, opening.label_name(bundle))
            blocks = agreement, scores.outcome_table(held_out), scores.site_table(self._comparison, expected)
            sections.append(Section.of("scores", "Scores", *blocks, has_two_columns=True))
            details.append(scores.member_table(held_out))
        if self._columns:
            sections += self._columns.sections()
        return [
            *sections,
            named_classes.section(self.outcome),
            Section.of("sharing", "Sharing", contents.holdings(bundle)),
            Section.of("details", "Details", *details, contents.making_table(bundle)),
        ]


def _markdown(page: Page) -> str:
    """Its words and tables. The pictures are on the page alone."""
    paragraphs = [f"# Model card: {markdown_text(page.subject)}", *map(markdown_text, page.finding)]
    paragraphs.append("\n".join(f"- **Warning:** {markdown_text(warning)}" for warning in page.warnings))
    for block in (block for section in page.sections for block in section.blocks):
        if isinstance(block, Table):
            paragraphs.append(markdown_table(block).rstrip())
        elif isinstance(block, Statements):
            paragraphs.append(f"## {markdown_text(block.title)}")
            paragraphs.append("\n".join(f"- {markdown_text(statement)}" for statement in block.statements))
    paragraphs.append(page.footer)
    return "\n\n".join(filter(None, paragraphs)) + "\n"
