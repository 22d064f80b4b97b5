"""`udg fit` on real tables, beside two scikit-learn scripts and AutoGluon.

    python -m benchmarks.ensemble {tables,autogluon,unusual,few-labels,speed} --source FOLDER

FOLDER holds the tables that docs/results-fit.md describes, and that page says which sites are the test.
`autogluon` needs AUTOGLUON_PYTHON to name the Python of an environment that has autogluon.tabular.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import udgcli
from benchmarks.memory import watch
from benchmarks.real_tables import TABLES as REAL_TABLES
from benchmarks.shared import parse_options, processor, write_rows
from udgcli.common.console import quiet

Rows = Iterator[dict[str, Any]]
PARTS, FEW_LABELS = 3, 150


@dataclass(frozen=True)
class Table:
    file: str
    label: str = "label"
    is_numeric: bool = False
    features: str = ""
    """A pattern that its feature columns match."""

    def read(self, folder: str) -> pd.DataFrame:
        """With the columns `site` and `label`."""
        table = pd.read_csv(Path(folder, self.file), na_values="?")
        features = table.drop(columns=["site", self.label]).filter(regex=self.features or ".")
        label = table[self.label] if self.is_numeric else table[self.label].astype(str)
        return features.copy().assign(site=table.site, label=label)


TABLES = {
    "heart_disease": Table("heart_disease.csv", "disease"),
    "stroke_trial": Table("stroke_trial.csv.gz"),
    "gas_drift": Table("gas_drift.csv", "gas"),
    "vowel": Table("vowel.csv.gz"),
    "abide_age_group": Table("abide1_thickness.csv", "age_group", features="_thickness"),
    "abide_age": Table("abide1_thickness.csv", "age", True, "_thickness"),
    "beijing_air": Table("beijing_air.csv.gz", is_numeric=True),
    "star_maths": Table("star_maths.csv.gz", is_numeric=True),
    "dev_salary": Table("dev_salary.csv.gz", is_numeric=True),
    "parkinsons": Table("parkinsons.csv.gz", is_numeric=True),
}


def split(table: pd.DataFrame, part: int, labels: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    sites = np.random.default_rng(0).permutation(sorted(table.site.unique()))
    is_test = table.site.isin(sites[part::PARTS])
    train = table[~is_test]
    return train.sample(labels, random_state=part) if labels else train, table[is_test]


def error(truth: pd.Series, answers: pd.DataFrame) -> float:
    """The mean absolute error, 1 - AUROC for two classes, or else 1 - accuracy. `answers` has a column for each."""
    if answers.shape[1] == 1:
        return float(np.abs(truth.to_numpy() - answers.iloc[:, 0].to_numpy()).mean())
    if answers.shape[1] == 2:
        return 1 - roc_auc_score(truth == answers.columns[1], answers.iloc[:, 1])
    return float((truth.to_numpy() != answers.idxmax(axis=1).to_numpy()).mean())


def script_answers(train: pd.DataFrame, test: pd.DataFrame, is_numeric: bool) -> dict[str, pd.DataFrame]:
    """A linear model and histogram boosting, as their user would write them."""
    is_number, is_text = make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")
    learners = {
        "linear script": RidgeCV(np.logspace(-2, 4, 13)) if is_numeric else LogisticRegression(C=0.1, max_iter=1000),
        "boosting script": (HistGradientBoostingRegressor if is_numeric else HistGradientBoostingClassifier)(
            random_state=0
        ),
    }
    answers = {}
    for name, learner in learners.items():
        numbers = make_pipeline(SimpleImputer(), StandardScaler()) if name == "linear script" else "passthrough"
        categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        model = make_pipeline(make_column_transformer((numbers, is_number), (categories, is_text)), learner)
        model.fit(train.drop(columns=["site", "label"]), train.label)
        found = model.predict(test) if is_numeric else model.predict_proba(test)
        answers[name] = pd.DataFrame(found, columns=None if is_numeric else model.classes_)
    return answers


def fit_scores(train: pd.DataFrame, test: pd.DataFrame, is_numeric: bool, **settings: Any) -> dict[str, Any]:
    """`fit`'s error and processor time, and how honest its probabilities or intervals are."""
    task = "regression" if is_numeric else "classification"
    with TemporaryDirectory() as folder, chdir(folder), quiet():
        began = time.process_time()
        model = udgcli.fit(train, "model", task=task, **settings)
        seconds = time.process_time() - began
        answers = model.predict(test, keep_index=True, probabilities=not is_numeric, allow_mismatch=True)
    scores = dict.fromkeys(("fit", "coverage", "width", "calibration_error"), "") | {"fit_seconds": f"{seconds:.1f}"}
    if is_numeric:
        coverage = test.label.between(answers.low, answers.high).groupby(test.site).mean().mean()
        scores |= {"coverage": f"{100 * coverage:.1f}", "width": f"{(answers.high - answers.low).mean():.4g}"}
        return scores | {"fit": f"{error(test.label, answers[['value']]):.5g}"}
    shares = answers[[f"p_{name}" for name in model.classes]].set_axis(model.classes, axis=1)
    with quiet():
        scores["calibration_error"] = f"{model.evaluate(test).calibration_error:.3f}"
    return scores | {"fit": f"{error(test.label, shares):.5g}"}


def compared(train: pd.DataFrame, test: pd.DataFrame, is_numeric: bool, **settings: Any) -> dict[str, Any]:
    began = time.process_time()
    answers = script_answers(train, test, is_numeric)
    scripts = {"script_seconds": f"{time.process_time() - began:.2f}"}
    scripts |= {name: f"{error(test.label, own):.5g}" for name, own in answers.items()}
    return fit_scores(train, test, is_numeric, **settings) | scripts | {"machine": processor()}


def tables(folder: str) -> Rows:
    for name, table in TABLES.items():
        rows = table.read(folder)
        for labels in (None, FEW_LABELS):
            for part in range(PARTS):
                case = {"table": name, "labels": labels or "all", "part": part}
                yield case | compared(*split(rows, part, labels), table.is_numeric, seeds=part)


def autogluon(folder: str) -> Rows:
    """On the first part alone, since it takes many times longer."""
    for name, table in TABLES.items():
        rows = table.read(folder)
        problem = "regression" if table.is_numeric else "binary" if rows.label.nunique() == 2 else "multiclass"
        for labels in (None, FEW_LABELS):
            train, test = split(rows, 0, labels)
            with TemporaryDirectory() as scratch:
                files = [Path(scratch, f"{each}.parquet") for each in ("train", "test", "answers")]
                train.drop(columns="site").to_parquet(files[0])
                test.drop(columns=["site", "label"]).to_parquet(files[1])
                script, before = Path(__file__).with_name("autogluon_script.py"), _children_seconds()
                subprocess.run([os.environ["AUTOGLUON_PYTHON"], script, *files[:2], problem, files[2]], check=True)
                found = error(test.label, pd.read_parquet(files[2]))
            case = {"table": name, "labels": labels or "all", "part": 0, "autogluon": f"{found:.5g}"}
            yield case | {"seconds": f"{_children_seconds() - before:.1f}", "machine": processor()}


def unusual(folder: str) -> Rows:
    """The intervals, where the test is the fifth of the sites whose mean label lies furthest from the others'."""
    for name, table in TABLES.items():
        if table.is_numeric:
            rows = table.read(folder)
            means = rows.groupby("site").label.mean()
            is_test = rows.site.isin((means - means.median()).abs().nlargest(max(1, len(means) // 5)).index)
            yield {"table": name} | fit_scores(rows[~is_test], rows[is_test], is_numeric=True)


def few_labels(folder: str) -> Rows:
    """Gas drift with all its rows and a tenth of the labels of each class and site, where an encoder joins."""
    rows = TABLES["gas_drift"].read(folder)
    for seed, sites in product(range(3), REAL_TABLES["gas"].groups):
        train, test = rows[~rows.site.isin(sites)], rows[rows.site.isin(sites)]
        cells = train.sample(frac=1, random_state=seed).groupby(["site", "label"]).label
        train = train.assign(label=train.label.where(cells.cumcount() < 0.1 * cells.transform("size")))
        scripts = script_answers(train[train.label.notna()], test, is_numeric=False)
        answers = {name: shares.idxmax(axis=1).to_numpy() for name, shares in scripts.items()}
        for name, settings in (("fit", {}), ("without encoder", {"methods": "raw"})):
            with TemporaryDirectory() as scratch, chdir(scratch), quiet():
                model = udgcli.fit(train, "model", metric="accuracy", seeds=seed, **settings)
                answers[name] = model.predict(test, allow_mismatch=True).label.to_numpy()
        for site in sites:
            accuracies = {name: (test.label == own)[test.site == site].mean() for name, own in answers.items()}
            yield {"seed": seed, "site": site} | {name: f"{100 * each:.2f}" for name, each in accuracies.items()}


def speed(folder: str) -> Rows:
    """Generated tables of 20 columns and five sites. Each `udg fit` is a fresh process, imports included."""
    for count, effort in (*product((1000, 10**4, 10**5), ("normal", "quick")), (10**6, "normal")):
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.normal(size=(count, 20)).round(3)).add_prefix("x")
        is_high = table.x0 * table.x1 + table.x2 + random.normal(size=count) > 0
        table = table.assign(site=random.choice(list("abcde"), count), label=np.where(is_high, "high", "low"))
        began = time.process_time()
        script_answers(table, table[:10], is_numeric=False)
        script_seconds = time.process_time() - began
        with TemporaryDirectory() as scratch:
            table.to_csv(Path(scratch, "table.csv"), index=False)
            words, before = ["fit", "table.csv", "--to", "model", "--effort", effort], _children_seconds()
            _, peak = watch([sys.executable, "-m", "udgcli", *words], scratch)
        costs = {"fit_seconds": f"{_children_seconds() - before:.1f}", "script_seconds": f"{script_seconds:.2f}"}
        yield {"rows": count, "effort": effort, **costs, "megabytes": round(peak / 1e6), "machine": processor()}


def _children_seconds() -> float:
    return sum(getrusage(RUSAGE_CHILDREN)[:2])


STUDIES = {"tables": tables, "autogluon": autogluon, "unusual": unusual, "few-labels": few_labels, "speed": speed}

if __name__ == "__main__":
    options = parse_options(__doc__, STUDIES)
    write_rows(f"ensemble-{options.name}", STUDIES[options.name](str(Path(options.source).absolute())))
