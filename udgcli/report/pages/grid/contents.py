"""What the page says about a grid, and in which order."""

from udgcli.common.text import counted
from udgcli.report.figures.style import FAINT, method_looks
from udgcli.report.pages.grid.cautions import cautions
from udgcli.report.pages.grid.fairness import network
from udgcli.report.pages.grid.figures import images, scores, training
from udgcli.report.pages.grid.figures.features import FeatureFigures, spectra
from udgcli.report.pages.grid.figures.outputs import OutputFigures
from udgcli.report.pages.grid.figures.sampling import featured_runs, shown_runs
from udgcli.report.pages.grid.finding import finding
from udgcli.report.pages.grid.ranking import Ranking, floor_means, rank
from udgcli.report.pages.grid.samples import sample_blocks
from udgcli.report.pages.grid.study import ROLES, Study
from udgcli.report.pages.grid.tables import accuracy, noise, runs
from udgcli.report.pages.grid.tables.beside_published import published_tables
from udgcli.report.pages.grid.tables.recall import recall_table
from udgcli.report.toolkit.blocks import Picture, Section, Table
from udgcli.report.toolkit.measure import ACCURACY, capital
from udgcli.report.toolkit.page import Bar, Page

_ROLE_MEANINGS = {
    "validation": "Validation is the score on the sources' validation split, by which to choose settings.",
    "id": "ID is the score on the sources' test split.",
    "cv": "CV is the score on the sources' labelled samples under cross-validation.",
    "ood": "OOD is the score on every labelled sample of a held-out domain.",
}


def grid_page(study: Study) -> Page:
    ranking, measure = rank(study), study.measure
    variants = Section.of("variants", "Variants", runs.variants_table(study))
    sections = [variants, *_score_sections(study, ranking), *_run_sections(study, ranking)]
    bars = _bars(study, ranking) if ranking else []
    # An error has no natural end, so the largest fills its bar.
    longest = max((score for bar in bars for score in bar.scores.values()), default=0) or 1
    return Page(
        subject=study.source or study.store.meta.dataset,
        facts=_facts(study),
        finding=finding(study, ranking),
        warnings=cautions(study),
        sections=[section for section in sections if section.blocks],
        bars=bars,
        bars_caption=f"{capital(measure.label)} of the {study.headline_words}.",
        bars_top=100 if measure.metric.unit else 1 if measure.metric.higher_is_better else longest,
        bars_decimals=measure.decimals,
        footer=_footer(study),
    )


def _footer(study: Study) -> str:
    sentences = [
        "The methods learn from the source domains without labels, and a probe is then fitted on their features."
    ]
    if any(run.is_pretrained for run in study.runs):
        sentences.append("A pretrained backbone has also seen other data.")
    sentences += [_ROLE_MEANINGS[role] for role in study.roles]
    sentences.append("Bold marks a column's best, whether or not its lead is beyond the noise.")
    return " ".join(sentences)


def _facts(study: Study) -> list[str]:
    meta, settings, each = study.store.meta, study.settings, study.first_runs.values()
    classes = "1 class" if len(meta.classes) == 1 else f"{len(meta.classes):,} classes"
    return [
        f"{counted(len(study.store.index.ids), 'sample')} of {study.kind.describe(meta.shape)}",
        counted(len(meta.domains), "domain"),
        classes if study.store.index.value is None else study.task.name,
        counted(len(settings.methods), "method"),
        counted(len(settings.targets), "target"),
        counted(len(settings.seeds), "seed"),
        *dict.fromkeys(network(study, run) for run in each if run.backbone),
        *dict.fromkeys(f"{run.trained.settings.augment} augmentation" for run in each if not run.is_control),
    ]


def _bars(study: Study, ranking: Ranking) -> list[Bar]:
    roles = dict.fromkeys(role for role in ("id", ranking.role) if role in ranking.cells)
    means, floor = {ROLES[role]: ranking.means(role) for role in roles}, floor_means(study, ranking)
    bars = [
        Bar(method, look["color"], {role: each[method] for role, each in means.items()})
        for method, look in method_looks(ranking.methods).items()
    ]
    if ranking.role in floor:
        bars.append(Bar(study.task.floor_title, FAINT, {ROLES[ranking.role]: floor[ranking.role]}))
    return bars


def _score_sections(study: Study, ranking: Ranking | None) -> list[Section]:
    if study.headline_scores.empty:
        return []
    order, role = (ranking.methods, ranking.role) if ranking else (study.methods, study.roles[-1])
    return [
        Section.of(
            "accuracy",
            "Accuracy" if study.measure == ACCURACY else "Scores",
            accuracy.overview_table(study, order),
            accuracy.metrics_table(study, order, role),
            *accuracy.target_tables(study, order),
            scores.id_against_ood(ranking) if ranking else None,
            *published_tables(study),
        ),
        Section.of("predictions", "Predictions", *(_predictions(study, ranking) if ranking else [])),
        Section.of(
            "noise",
            "Noise",
            noise.lead_table(ranking) if ranking else None,
            scores.paired_differences(study, ranking) if ranking else None,
            noise.sampling_table(study, order[0], role),
        ),
        Section.of(
            "labels",
            "Labels, probes and layers",
            scores.by_label_fraction(study, ranking) if ranking else None,
            *accuracy.fraction_tables(study, order),
        ),
    ]


def _predictions(study: Study, ranking: Ranking) -> list[Table | Picture | None]:
    featured = featured_runs(study, shown_runs(study, ranking))
    figures = OutputFigures(study, ranking, [run.method for run in featured])
    return [
        figures.predicted_against_true(),
        recall_table(study, ranking),
        scores.confusion_matrices(study, featured[0]),
        figures.roc_curves(),
        figures.reliability_diagram(),
    ]


def _run_sections(study: Study, ranking: Ranking | None) -> list[Section]:
    shown = shown_runs(study, ranking)
    featured, has_images = featured_runs(study, shown), study.kind.inputs.has_pixels
    which = f"Target {study.target_name(shown[0].target)}, seed {shown[0].seed}"
    features = FeatureFigures(study, featured, which)
    are_kept = all(path.exists() for run in featured for path in run.layers.values())
    return [
        Section.of(
            "features",
            "Features",
            *([features.tsne(), features.group_similarity()] if are_kept else []),
            images.grad_cam_figure(study, featured, which) if has_images else None,
        ),
        Section.of(
            "diagnostics",
            "Diagnostics",
            runs.diagnostics_table(study),
            spectra(shown, None, which),
            runs.discovery_table(study),
        ),
        Section.of(
            "training",
            "Training",
            images.samples_and_views(study, shown) if has_images else None,
            *sample_blocks(study, shown[0].trained.held_out),
            training.loss_terms(shown, which),
            training.validation_knn(shown, which),
            runs.cost_table(study),
        ),
    ]
