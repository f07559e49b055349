"""Measuring a model against annotated photos."""

from detector.evaluation.figures import Evaluation
from detector.evaluation.matching import match

__all__ = ["Evaluation", "match"]
