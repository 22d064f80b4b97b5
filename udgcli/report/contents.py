"""What the page says about a grid, and in which order."""

from pathlib import Path

from udgcli.report.blocks import Section
from udgcli.report.cautions import cautions
from udgcli.report.figures import images, scores, training
from udgcli.report.figures.features import FeatureFigures, spectra
from udgcli.report.figures.sampling import featured_runs, shown_runs
from udgcli.report.figures.style import method_look
from udgcli.report.finding import finding
from udgcli.report.page import Bar, Page
from udgcli.report.ranking import Ranking, rank
from udgcli.report.study import ROLE_NAMES, Study, counted
from udgcli.report.tables import accuracy, noise, runs
from udgcli.report.tables.beside_published import published_tables


def grid_page(study: Study) -> Page:
    ranking, meta = rank(study), study.store.meta
    sections = [*_score_sections(study, ranking), *_run_sections(study, ranking)]
    return Page(
        subject=meta.dataset if study.settings.is_digits else Path(study.settings.source).name or meta.dataset,
        facts=_facts(study),
        finding=finding(study, ranking),
        warnings=cautions(study),
        sections=[section for section in sections if section.blocks],
        bars=_bars(ranking) if ranking else [],
        bars_caption=f"Accuracy (%) of the {study.headline_words}.",
    )


def _facts(study: Study) -> list[str]:
    meta, settings = study.store.meta, study.settings
    shape = counted(meta.shape[0], "column") if meta.kind == "table" else f"{meta.shape[1]} x {meta.shape[2]} pixels"
    resolved = max((run.trained["settings"] for run in study.runs), key=lambda values: values["steps"])
    return [
        f"{counted(len(study.store.index.ids), 'sample')} of {shape}",
        counted(len(meta.domains), "domain"),
        "1 class" if len(meta.classes) == 1 else f"{len(meta.classes):,} classes",
        counted(len(settings.methods), "method"),
        counted(len(settings.targets), "target"),
        counted(len(settings.seeds), "seed"),
        resolved["backbone"],
        *[f"{resolved['augment']} augmentation"] * bool(resolved["steps"]),
    ]


def _bars(ranking: Ranking) -> list[Bar]:
    roles = dict.fromkeys(role for role in ("id", ranking.role) if role in ranking.cells)
    means = {ROLE_NAMES[role]: ranking.means(role) for role in roles}
    return [
        Bar(method, method_look(method)["color"], {role: each[method] for role, each in means.items()})
        for method in ranking.methods
    ]


def _score_sections(study: Study, ranking: Ranking | None) -> list[Section]:
    if study.scores.empty:
        return []
    order = ranking.methods if ranking else study.methods
    return [
        Section.of(
            "accuracy",
            "Accuracy",
            accuracy.overview_table(study, order),
            *accuracy.target_tables(study, order),
            scores.id_against_ood(ranking) if ranking else None,
            *published_tables(study),
        ),
        Section.of(
            "noise",
            "Noise",
            noise.lead_table(ranking) if ranking else None,
            scores.paired_differences(study, ranking) if ranking else None,
            noise.sampling_table(study, order[0]),
        ),
        Section.of(
            "labels",
            "Labels, probes and layers",
            scores.by_label_fraction(study, ranking) if ranking else None,
            *accuracy.fraction_tables(study, order),
        ),
    ]


def _run_sections(study: Study, ranking: Ranking | None) -> list[Section]:
    shown = shown_runs(study, ranking)
    featured, has_images = featured_runs(study, shown), study.store.meta.kind == "images"
    which = f"Target {study.target_name(shown[0].target)}, seed {shown[0].seed}"
    features = FeatureFigures(study, featured, which)
    return [
        Section.of(
            "features",
            "Features",
            features.tsne(),
            features.group_similarity(),
            scores.confusion_matrices(study, shown[0]),
            images.grad_cam_figure(study, featured, which) if has_images else None,
        ),
        Section.of(
            "diagnostics",
            "Diagnostics",
            runs.diagnostics_table(study),
            spectra(shown, study.headline["features"], which),
            runs.discovery_table(study),
        ),
        Section.of(
            "training",
            "Training",
            images.samples_and_views(study, shown) if has_images else None,
            training.loss_terms(shown, which),
            training.validation_knn(shown, which),
            runs.cost_table(study),
        ),
    ]
