"""The model card of a bundle from `udg fit`, as a page and as Markdown."""

from dataclasses import dataclass

import numpy as np

from udgcli.common.errors import some
from udgcli.common.text import counted
from udgcli.datasets.store import Store
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.summary import site_members
from udgcli.evaluation.metrics import METRICS, plain_number
from udgcli.kinds import KINDS
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.extractors import EncoderExtractor
from udgcli.model.held_out import HeldOut
from udgcli.model.search import Outcome
from udgcli.report.toolkit.blocks import NOTHING, Row, Section, Table
from udgcli.report.toolkit.markup import markdown_table, markdown_text
from udgcli.report.toolkit.measure import capital
from udgcli.report.toolkit.page import Page

CARD_FILES = ("card.html", "card.md")
FEW_LABELS, MOST_CLASS_COLUMNS = 200, 12


@dataclass(frozen=True)
class Card:
    bundle: SavedModel
    outcome: Outcome
    subject: str

    @property
    def store(self) -> Store:
        return self.outcome.main.problem.store

    def files(self) -> dict[str, str]:
        sections = [section for section in self._sections() if section.blocks]
        footer = "No member was scored on labels that it had seen. They were then fitted again on all the data."
        page = Page(
            self.subject,
            self._facts(),
            self.finding(),
            self.warnings(),
            sections,
            kind="udg model card",
            footer=footer,
            stands_alone=True,
        )
        paragraphs = [
            f"# Model card: {markdown_text(self.subject)}",
            " ".join(map(markdown_text, [*self.finding(), footer])),
            "\n".join(f"- **Warning:** {markdown_text(warning)}" for warning in self.warnings()),
            *(
                markdown_table(block).rstrip()
                for section in sections
                for block in section.blocks
                if isinstance(block, Table)
            ),
        ]
        return dict(zip(CARD_FILES, (page.html(), "\n\n".join(filter(None, paragraphs)) + "\n"), strict=True))

    def finding(self) -> list[str]:
        expected = self.bundle.description.expected
        if not self.bundle.model.members:
            return ["This model embeds but cannot predict, for lack of labels."]
        if expected is None:
            return ["This model predicts, but had too few labels to be scored.", "Label two of each class or more."]
        if expected.score is None:
            return ["This model predicts, but there is no expected score.", expected.reason or ""]
        metric, place = METRICS[expected.metric], "at a new site" if expected.is_by_site else "on new samples"
        sentences = [f"Expected {metric.title} {place}: {metric.format(expected.score)}."]
        if expected.constant is not None:
            is_better = metric.sign * (expected.score - expected.constant) > 0
            guess = f"always answering {self.bundle.task.floor_title} ({metric.format(expected.constant)})"
            sentences.append(f"That is better than {guess}." if is_better else f"That is no better than {guess}.")
        scores = {site: score for site, own in expected.sites.items() if (score := own[metric.name]) is not None}
        if len(scores) > 1:
            worst = min(scores, key=lambda site: metric.sign * scores[site])
            sentences.append(f"The worst site is {worst}, where it scored {metric.format(scores[worst])}.")
        if self.bundle.model.calibration.shift:
            sentences.append(
                "The probabilities follow the classes' true rates. So that each class counts the same, the label is "
                "the class whose probability lies furthest above its rate."
            )
        return sentences

    def warnings(self) -> list[str]:
        expected, labels = self.bundle.description.expected, int(self.outcome.main.problem.is_labelled.sum())
        found = [*self.store.meta.warnings, *self.outcome.warnings, *self.bundle.description.disclosures]
        if expected and not expected.is_by_site:
            found.append(
                "No site could be held out, so the score is from cross-validation and says nothing of a new site."
            )
        if expected and labels < FEW_LABELS:
            found.append(f"Only {labels} samples have a label, so the scores and the weights are noisy.")
        return found

    def as_dict(self) -> dict[str, object]:
        """What `udg fit --json` prints."""
        expected, metric = self.bundle.description.expected, self.outcome.main.problem.metric.name
        return {
            "metric": metric,
            "expected_score": expected and expected.score,
            "constant_score": expected and expected.constant,
            "sites": {site: scores[metric] for site, scores in expected.sites.items()} if expected else {},
            "weights": {member.name: member.weight for member in self.bundle.model.members},
            "warnings": [*filter(None, [expected and expected.reason]), *self.warnings()],
        }

    def _facts(self) -> list[str]:
        meta, problem = self.store.meta, self.outcome.main.problem
        labels = int(problem.is_labelled.sum())
        return [
            f"{len(self.store.index.ids):,} samples of {KINDS[meta.dataset].describe(meta.shape)}",
            f"{labels:,} labelled",
            counted(len(meta.domains), "site"),
            f"{len(problem.classes):,} classes" if problem.classes else meta.task if labels else "no labels",
        ]

    def _sections(self) -> list[Section]:
        held_out = self.outcome.held_out
        return [
            Section.of("scores", "Scores", *([self._sites(held_out), self.members(held_out)] if held_out else [])),
            Section.of("adapting", "Adapting", self._trials()),
            Section.of("data", "Data", self._data()),
            Section.of("model", "Model", self._model()),
        ]

    def _trials(self) -> Table:
        rows, notes = [], []
        for mode, trial in self.bundle.description.trials.items():
            verdict = "declined without --force" if trial.is_harmful else "accepted" if trial.sites else "not tried"
            scores = map(METRICS[trial.metric].format, trial.means if trial.sites else (None, None))
            rows.append(Row([f"udg adapt --{mode}", verdict, *scores]))
            notes.append(f"--{mode}: {trial.sentence()}")
        caption = "Each was made on half of a held-out site, and scored on the other half."
        return Table(
            "adapting", "Adapting to a new site", caption, ["Command", "Status", "Before", "After"], rows, 2, notes
        )

    def _sites(self, held_out: HeldOut) -> Table:
        problem, shift, rows = held_out.problem, held_out.calibration.shift, []
        for site, own in held_out.sites.items():
            truth, answers = held_out.truth[own], held_out.answers[own]
            scores = [metric.format(metric(truth, answers, shift)) for metric in problem.task.metrics]
            interval = " to ".join(map(problem.metric.format, problem.metric.interval(truth, answers, shift) or ()))
            rows.append(Row([site, *scores, interval or NOTHING]))
        caption = f"The interval is of the {problem.metric.title}, over that site's labelled samples."
        header = ["Held-out site", *(capital(metric.title) for metric in problem.task.metrics), "95% interval"]
        return Table("sites", "The model at each site", caption, header, rows)

    def members(self, held_out: HeldOut) -> Table:
        metric = held_out.problem.metric
        rows = [
            Row([name, f"{weight:.0%}" if weight else NOTHING, metric.format(held_out.score(outputs))])
            for name, weight, outputs in zip(held_out.members, held_out.weights, held_out.outputs, strict=True)
        ]
        caption = "The model is the weighted mean of these. Each score is that member's alone, at held-out sites."
        return Table("members", "Every member", caption, ["Member", "Weight", capital(metric.title)], rows)

    def _data(self) -> Table:
        problem, meta, rows = self.outcome.main.problem, self.store.meta, []
        shown = problem.classes if len(problem.classes) <= MOST_CLASS_COLUMNS else []
        for name, own in site_members(self.store, np.arange(len(problem.truth))).items():
            labels = problem.truth[own[problem.is_labelled[own]]]
            # The card travels with the bundle, so it says nothing of so few labels.
            counts = [
                f"{(labels == code).sum():,}" if len(labels) >= FEWEST_SAMPLES else NOTHING
                for code in range(len(shown))
            ]
            rows.append(Row([name, f"{len(own):,}", f"{len(labels):,}", *counts]))
        notes = [f"Features: {some((column.name for column in meta.columns), 40)}."] if meta.columns else []
        if shown != problem.classes:
            notes.append(f"Classes: {some(problem.classes, 100)}.")
        header = ["Site", "Samples", "Labelled", *shown]
        return Table("data", "Training data", f"From {self.subject}.", header, rows, 1, notes)

    def _model(self) -> Table:
        model, origin = self.bundle.model, self.bundle.description.origin
        facts, versions = [], dict(origin.versions)
        for extractor in model.extractors.values():
            if not isinstance(extractor, EncoderExtractor) or extractor.reads:
                continue
            spec = extractor.encoder.spec.first
            if not (base := spec.published):
                facts.append(("Network", spec.backbone))
                continue
            facts += [
                ("Network", f"{base.name}, pretrained and {'frozen' if spec.weights_hash else 'trained further'}"),
                ("Its revision", base.revision or NOTHING),
                ("Its licence", base.licence or "not stated: see its own model card"),
            ]
            versions[base.library] = base.library_version
        facts = list(dict.fromkeys(facts)) or [("Network", "none: the members read the inputs themselves")]
        calibration = model.calibration
        if calibration.margin is not None:
            facts.append(("90% interval", f"usually ± {plain_number(calibration.margin)}, from {calibration.origin}"))
        elif calibration.origin:
            facts.append(("Confidence", f"temperature {calibration.temperature:.2f}, from {calibration.origin}"))
        facts.append(("Seed", str(origin.seed)))
        facts.append(("Versions", ", ".join(f"{name} {number}" for name, number in versions.items())))
        caption = "It needs no network connection, and holds no training sample."
        return Table(
            "model", "What the bundle holds", caption, ["Part", "Description"], [Row(list(each)) for each in facts], 2
        )
