"""The model card of a bundle from `udg fit`, as a page and as Markdown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.store import Store
from udgcli.deploy.manifest import FEWEST_SAMPLES, Manifest
from udgcli.evaluation.metrics import METRICS, Metric
from udgcli.evaluation.tasks import TASKS
from udgcli.kinds import KINDS
from udgcli.networks.factory import IDENTITY
from udgcli.report.toolkit.blocks import NOTHING, Row, Section, Table
from udgcli.report.toolkit.markup import markdown_table, markdown_text
from udgcli.report.toolkit.measure import capital
from udgcli.report.toolkit.page import Page

CARD_FILES = ("card.html", "card.md")
FEW_LABELS, MOST_CLASS_COLUMNS = 200, 12
LAYERS = {"backbone": "backbone", "projection": "projection", "joined": "joined: the inputs beside what was learnt"}


@dataclass(frozen=True)
class Results:
    """Of the candidates, by their names and the sites'."""

    metric: Metric
    winner: str
    scores: dict[str, dict[str, float | None]]
    means: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    """Of the winner's score."""
    warnings: list[str]


@dataclass(frozen=True)
class Card:
    manifest: Manifest
    store: Store
    subject: str
    results: Results | None
    """None where nothing could be scored."""

    def files(self) -> dict[str, str]:
        sections = [section for section in self._sections() if section.blocks]
        footer = "No candidate was scored on labels that it had seen. The winner was then fitted on all the data."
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
        expected, results = self.manifest.expected, self.results
        if not (expected and results and expected.score is not None):
            if "probe" not in self.manifest.origin:
                return ["This model embeds but cannot predict, for lack of labels."]
            return [
                "This model predicts, but had too few labels to be scored.",
                "Label two samples of each class or more.",
            ]
        metric, score = results.metric, results.metric.format(expected.score)
        place = "at a new site" if expected.sites else "on new samples from the same site"
        sentences = [f"Expected {metric.title} {place}: {score}."]
        if expected.is_nested:
            sentences.append(
                "That is from an outer hold-out: each site scored the candidate that the other sites chose."
            )
        else:
            sentences.append("That score also chose the winner, so it may be a little too good.")
        sentences.append(f"The winner of {len(results.means)} candidates is {results.winner}.")
        own = results.means[results.winner]
        if own is not None and metric.sign * (own - expected.score) > 0 and metric.format(own) != score:
            sentences.append(f"Its own mean is {metric.format(own)}, but that was used to choose it, and flatters it.")
        scores = {site: each for site, each in self._shown(results.scores[results.winner]).items() if each is not None}
        if expected.sites and scores:
            worst = min(scores, key=lambda site: metric.sign * scores[site])
            sentences.append(f"The worst site is {worst}, where it scored {metric.format(scores[worst])}.")
        return sentences

    def warnings(self) -> list[str]:
        found = [
            *self.store.meta.warnings,
            *(self.results.warnings if self.results else []),
            *self.manifest.disclosures,
        ]
        expected, labels = self.manifest.expected, int((self.store.index.label >= 0).sum())
        if expected and not expected.sites:
            found.append(
                "No site could be held out, so the score is from cross-validation and says nothing of a new site."
            )
        if expected and labels < FEW_LABELS:
            found.append(f"Only {labels} samples have a label, so the scores and the choice are noisy.")
        return found

    @cached_property
    def _small_sites(self) -> set[str]:
        """The card travels with the bundle, so it says nothing of so few labels."""
        index, names = self.store.index, self.store.meta.domains
        counts = np.bincount(index.domain[index.label >= 0], minlength=len(names))
        return {name for name, count in zip(names, counts, strict=True) if count < FEWEST_SAMPLES}

    def _shown(self, scores: dict[str, float | None]) -> dict[str, float | None]:
        return {site: score for site, score in scores.items() if site not in self._small_sites}

    def _facts(self) -> list[str]:
        meta, labels = self.store.meta, int((self.store.index.label >= 0).sum())
        return [
            f"{len(self.store.index.ids):,} samples of {KINDS[meta.dataset].describe(meta.shape)}",
            f"{labels:,} labelled",
            f"{len(meta.domains)} site{'s' * (len(meta.domains) > 1)}",
            f"{len(meta.classes):,} classes" if meta.classes else meta.task if labels else "no labels",
        ]

    def _sections(self) -> list[Section]:
        scores = [self._sites(self.results), self.candidates(self.results)] if self.results else []
        return [
            Section.of("scores", "Scores", *scores),
            Section.of("adapting", "Adapting", self._trials()),
            Section.of("data", "Data", self._data()),
            Section.of("model", "Model", self._model()),
        ]

    def _trials(self) -> Table:
        rows, notes = [], []
        for mode, trial in self.manifest.trials.items():
            verdict = "declined without --force" if trial.is_harmful else "accepted" if trial.sites else "not tried"
            scores = map(METRICS[trial.metric].format, trial.means if trial.sites else (None, None))
            rows.append(Row([f"udg adapt --{mode}", verdict, *scores]))
            notes.append(f"--{mode}: {trial.sentence()}")
        caption = "Each was made on half of a held-out site, and scored on the other half."
        return Table(
            "adapting", "Adapting to a new site", caption, ["Command", "Status", "Before", "After"], rows, 2, notes
        )

    def _sites(self, results: Results) -> Table:
        sites = self.manifest.expected.sites if self.manifest.expected else {}
        metrics, form = TASKS[self.manifest.task].metrics, results.metric.format
        rows = [
            Row(
                [
                    site,
                    *(metric.format(scores[metric.name]) for metric in metrics),
                    " to ".join(map(form, results.intervals[site] or ())) or NOTHING,
                ]
            )
            for site, scores in sites.items()
            if site not in self._small_sites
        ]
        caption = f"The interval is of the {results.metric.title}, over that site's labelled samples."
        header = ["Held-out site", *(capital(metric.title) for metric in metrics), "95% interval"]
        return Table("sites", "The winner at each site", caption, header, rows)

    def candidates(self, results: Results) -> Table:
        sites, form = list(self._shown(results.scores[results.winner])), results.metric.format
        rows = [
            Row(
                [name, form(results.means[name]), *(form(scores[site]) for site in sites)],
                frozenset({0, 1} if name == results.winner else ()),
            )
            for name, scores in results.scores.items()
        ]
        caption = (
            f"The {results.metric.title} of each method and probe. They are listed from the most preferred, "
            "and the first that is within the noise of the best wins."
        )
        return Table("candidates", "Every candidate", caption, ["Candidate", "Mean", *sites], rows)

    def _data(self) -> Table:
        meta, index = self.store.meta, self.store.index
        shown = meta.classes if len(meta.classes) <= MOST_CLASS_COLUMNS else []
        rows = []
        for code, name in enumerate(meta.domains):
            labels = index.label[index.domain == code]
            known = labels[labels >= 0]
            counts = np.bincount(known, minlength=len(shown))[: len(shown)]
            cells = [NOTHING if name in self._small_sites else f"{count:,}" for count in counts]
            rows.append(Row([name, f"{len(labels):,}", f"{len(known):,}", *cells]))
        notes = [f"Features: {some((column.name for column in meta.columns), 40)}."] * bool(meta.columns)
        notes += [f"Classes: {some(meta.classes, 100)}."] * (shown != meta.classes)
        if self.results and self._small_sites:
            notes.append(f"A site with under {FEWEST_SAMPLES} labels shows neither its classes nor its scores.")
        return Table(
            "data", "Training data", f"From {self.subject}.", ["Site", "Samples", "Labelled", *shown], rows, 1, notes
        )

    def _model(self) -> Table:
        manifest, origin = self.manifest, self.manifest.origin
        first = manifest.encoder.trunk or manifest.encoder
        facts = {
            "Method": origin["method"],
            "Network": "none: the probe reads the inputs themselves" if first.backbone == IDENTITY else first.backbone,
            "Probe": TASKS[manifest.task].probe_title(origin["probe"]) if "probe" in origin else None,
            "Layer": None if manifest.encoder.backbone == IDENTITY else LAYERS[manifest.features],
        }
        if base := first.published:
            facts["Network"] = (
                f"{base.name}, pretrained and {'frozen' if manifest.encoder.trunk else 'trained further'}"
            )
            facts |= {
                "Its revision": base.revision,
                "Its licence": base.licence or "not stated: see its own model card",
            }
        if calibration := manifest.calibration:
            is_value = calibration.margin is not None
            amount = f"± {calibration.margin:.4g}" if is_value else f"temperature {calibration.temperature:.2f}"
            facts["90% interval" if is_value else "Confidence"] = f"{amount}, from {calibration.origin}"
        versions = origin["versions"] | ({base.library: base.library_version} if base else {})
        facts |= {
            "Seed": str(origin["seed"]),
            "Versions": ", ".join(f"{name} {number}" for name, number in versions.items()),
        }
        rows = [Row([name, value]) for name, value in facts.items() if value]
        return Table(
            "model",
            "What the bundle holds",
            "It needs no network connection, and holds no training sample.",
            ["Part", "Description"],
            rows,
            2,
        )
