"""Measuring a model against annotated photos."""

from detector.evaluation.figures import Evaluation
from detector.evaluation.matching import match
from detector.evaluation.report import write_report

__all__ = ["Evaluation", "match", "write_report"]
