"""AutoGluon's default preset on one table. It runs in an environment of its own, which lacks udg.

python autogluon_script.py TRAIN.parquet TEST.parquet {binary,multiclass,regression} PREDICTIONS.parquet
"""

import sys
from tempfile import TemporaryDirectory

import pandas as pd
from autogluon.tabular import TabularPredictor

train, test, problem_type, destination = sys.argv[1:]
metric = {"binary": "roc_auc", "multiclass": "accuracy", "regression": "mean_absolute_error"}[problem_type]
with TemporaryDirectory() as folder:
    predictor = TabularPredictor("label", problem_type, metric, path=folder, verbosity=0)
    predictor.fit(pd.read_parquet(train), excluded_model_types=["NN_TORCH", "FASTAI"], num_cpus=1)
    rows = pd.read_parquet(test)
    answers = predictor.predict(rows).to_frame() if problem_type == "regression" else predictor.predict_proba(rows)
    answers.to_parquet(destination)
