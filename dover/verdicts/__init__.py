"""The statistics of an experiment. docs/statistics.md says why they hold."""

from dover.verdicts.confirming import ALPHA, Allowance, evidence, pairs_needed
from dover.verdicts.screening import Counts, odds

__all__ = ["ALPHA", "Allowance", "Counts", "evidence", "odds", "pairs_needed"]
