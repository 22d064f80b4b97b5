"""Working out what a source holds, for `udg init --source`."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError
from udgcli.datasets import formats
from udgcli.datasets.catalogue import Catalogue, check_task
from udgcli.datasets.digits import digit_styles
from udgcli.datasets.graphs.molecules import find_smiles_column
from udgcli.datasets.graphs.survey import holds_graphs, lists_matrices, survey_graphs
from udgcli.datasets.graphs.tables import only_measurement, open_table
from udgcli.datasets.images.manifest import IMAGE_WORDS, find_stem_column
from udgcli.datasets.images.parquet import holds_images
from udgcli.datasets.images.survey import survey_images
from udgcli.datasets.mnist import find_idx_files, read_idx
from udgcli.datasets.names import quoted, words
from udgcli.datasets.source import check_exists
from udgcli.datasets.tables.features import choose_features
from udgcli.datasets.tables.guessing import label_candidates, measurement_candidates
from udgcli.datasets.tables.labels import holds_measurements
from udgcli.datasets.tables.repeats import repeating_identifier
from udgcli.datasets.tables.roles import Roles, find_path_column, find_roles, read_catalogue
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import build_settings

FEW_IMAGES = 10


@dataclass
class Detection:
    overrides: dict[str, Any]
    """Settings to write down. One that the user gave keeps the user's value."""
    domains: dict[str, int]
    """The number of samples, by the names that the store will have."""
    classes: list[str]
    notes: list[str]
    class_counts: dict[str, int] = field(default_factory=dict)
    """The number of samples of each class. Like `classes`, it is empty where the labels are numbers."""


def detect_source(path: Path, given: dict[str, Any]) -> Detection:
    """List the source without decoding its images. `given` holds the settings that the user has fixed."""
    check_exists(path)
    keys = SourceSettings.model_fields.keys()
    given = {key: value for key, value in given.items() if key.partition(".")[0] in keys and value != "auto"}
    settings = build_settings(given)
    dataset = given.get("dataset")
    if settings.is_digits and (dataset or _holds_idx_files(path)):
        found = _detect_digits(path, settings)
    elif dataset == "table" or (formats.is_table(path.name) and not holds_images(path)):
        found = _detect_table(path, settings, given)
    else:
        found = _detect_files(path, settings, given)
    found.overrides = {key: given.get(key, value) for key, value in ({"task": settings.task} | found.overrides).items()}
    check_task(settings.model_copy(update=found.overrides | {"source": str(path)}))
    return found


def _holds_idx_files(path: Path) -> bool:
    try:
        find_idx_files(path)
    except InputError:
        return False
    return True


def _detect_digits(path: Path, settings: SourceSettings) -> Detection:
    labels = [str(label) for label in read_idx(find_idx_files(path)[1], dimensions=1)]
    labels = [label for label in labels if label in settings.classes or not settings.classes]
    styles = list(digit_styles(settings))
    return Detection(
        {"dataset": settings.dataset, "digits": "full"},
        {style: len(labels[position :: len(styles)]) for position, style in enumerate(styles)},
        sorted(set(labels)),
        [f"Found {len(labels):,} MNIST digits. `dataset` chooses their domains: mnist-c or rotated-mnist."],
        dict(sorted(Counter(labels).items())),
    )


def _detect_files(path: Path, settings: SourceSettings, given: dict[str, Any]) -> Detection:
    """Images come first, as they often have text files beside them. Graphs may come with a few figures."""
    if (dataset := given.get("dataset")) != "graphs":
        try:
            found = _detect_images(path, settings)
        except InputError:
            if dataset or not holds_graphs(path, settings):
                raise
        else:
            if dataset or sum(found.domains.values()) > FEW_IMAGES or not holds_graphs(path, settings):
                return found
    return _summarise(*survey_graphs(path, settings, "task" in given))


def _detect_images(path: Path, settings: SourceSettings) -> Detection:
    overrides, catalogue = survey_images(path, settings)
    return _summarise(overrides, catalogue, f"Found {len(catalogue.ids):,} images.")


def _detect_table(path: Path, settings: SourceSettings, given: dict[str, Any]) -> Detection:
    table = open_table(path, settings)
    has_graphs = _lists_graphs(path, table, settings, given.get("dataset"))
    path_column = None if has_graphs or given.get("dataset") == "table" else _guess_path_column(path, table, settings)
    is_manifest = given.get("dataset") == "images" or path_column is not None
    roles = _guess_roles(table, settings, path_column, is_manifest, has_graphs)
    if roles.label and "task" not in given:
        is_measured = not settings.classes and holds_measurements(table, roles.label, settings.missing_values)
        task, other = ("regression", "classification") if is_measured else ("classification", "regression")
        settings = settings.model_copy(update={"task": task})
        table.notices.append(
            f"Guessed `task: {task}`, as '{roles.label}' looks like {'measurements' if is_measured else 'classes'}. "
            f"If not, set `task: {other}`."
        )
    catalogue = read_catalogue(table, roles, settings)
    if "group_column" not in given and (group := repeating_identifier(table, catalogue, roles.names())):
        roles = replace(roles, group=group)
        table.notices.append(f"'{group}' repeats, so `group_column` keeps the rows that share a value in one split.")
    chosen = {f"{role}_column": name for role, name in (asdict(roles) | {"path": path_column}).items() if name}
    overrides = {"dataset": "images" if is_manifest else "table", "task": settings.task} | chosen
    if has_graphs:
        more, catalogue, headline = survey_graphs(path, settings.model_copy(update=chosen), has_task=True)
        # The second reading is told the columns, and so says nothing of how they were guessed.
        guesses = [notice for notice in table.notices if notice not in catalogue.notices and "the domain" not in notice]
        return _summarise(overrides | more, replace(catalogue, notices=guesses + catalogue.notices), headline)
    rows = catalogue.rows_of_classes(settings.classes)
    if is_manifest:
        if path_column is None:
            return _detect_images(path, settings)  # It explains what is missing.
        headline = f"Found a manifest of {len(rows):,} images in '{path_column}'. `dataset: table` reads it as a table."
    else:
        features, _ = choose_features(table.take(rows), roles, settings)
        headline = (
            f"Found a table of {len(rows):,} rows and {len(features):,} features: "
            f"{quoted(column.name for column in features)}. `feature_columns` and `ignore_columns` choose among them."
        )
    return _summarise(overrides, catalogue.take(rows), headline)


def _lists_graphs(path: Path, table: Table, settings: SourceSettings, dataset: str | None) -> bool:
    if dataset or settings.feature_columns:
        return dataset == "graphs"
    if lists_matrices(path, table, settings):
        return True
    return not find_path_column(table, settings) and bool(find_smiles_column(table, settings.smiles_column))


def _guess_path_column(path: Path, table: Table, settings: SourceSettings) -> str | None:
    if column := find_path_column(table, settings):
        return column
    column = find_stem_column(path, table)
    if column is None or settings.dataset == "images" or IMAGE_WORDS & set(words(column)):
        return column
    # A plain id may only link a table of measurements to pictures of the same samples.
    trial = replace(table, notices=[])
    try:
        choose_features(trial, _guess_roles(trial, settings, column, is_manifest=True), settings)
    except InputError:
        return column
    table.notices.append(f"'{column}' also names images beside the table. `dataset: images` reads those instead.")
    return None


def _guess_roles(
    table: Table, settings: SourceSettings, path_column: str | None, is_manifest: bool, has_graphs: bool = False
) -> Roles:
    notices = list(table.notices)
    roles = find_roles(table, settings, is_manifest)
    if roles.label or settings.label_column != "auto":
        return roles
    named = map(table.find, settings.feature_columns + settings.ignore_columns)
    taken = {*roles.names(), *filter(None, (path_column, *named))}
    classes = [] if settings.task == "regression" else label_candidates(table, taken)
    candidates = list(dict.fromkeys(classes + measurement_candidates(table, taken)))
    candidates = candidates or (only_measurement(table, taken) if has_graphs else [])
    if not candidates:
        return roles
    others = f" Other candidates: {quoted(candidates[1:], 5)}." if candidates[1:] else ""
    table.notices = [*notices, f"Guessed that '{candidates[0]}' is the label. If not, set `label_column`.{others}"]
    return find_roles(table, settings.model_copy(update={"label_column": candidates[0]}), is_manifest)


def _summarise(overrides: dict[str, Any], catalogue: Catalogue, headline: str) -> Detection:
    domains = dict(sorted(Counter(catalogue.domains).items()))
    counts = {} if catalogue.has_numbers else dict(sorted(Counter(filter(None, catalogue.labels)).items()))
    return Detection(overrides, domains, list(counts), [headline, *catalogue.notices, *catalogue.gaps()], counts)
