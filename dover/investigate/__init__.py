"""The investigation: run, check, locate, propose, verify, and say what was found."""

from dover.investigate.investigation import investigate
from dover.investigate.options import Options, Progress
from dover.investigate.planning import Plan, plan

__all__ = ["Options", "Plan", "Progress", "investigate", "plan"]
