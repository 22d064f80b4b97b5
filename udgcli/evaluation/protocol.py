"""Version 0.1's name and import path of the evaluator."""

from udgcli.evaluation.evaluator import Evaluator as Protocol
from udgcli.evaluation.results import CONFUSION_ROLES, Evaluation

__all__ = ["CONFUSION_ROLES", "Evaluation", "Protocol"]
