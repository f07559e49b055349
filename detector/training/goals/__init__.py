"""What tables are learnt for: telling classes apart, or estimating numbers."""

from detector.training.goals.estimation import Estimation
from detector.training.goals.goal import MOST_ENTRY, Goal
from detector.training.goals.separation import MOST_LOG_ODDS, SCORE_UNIT, Mixture, Separation, even_offset

__all__ = [
    "MOST_ENTRY",
    "MOST_LOG_ODDS",
    "SCORE_UNIT",
    "Estimation",
    "Goal",
    "Mixture",
    "Separation",
    "even_offset",
]
