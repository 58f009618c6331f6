"""The investigation: run, check, locate, propose, verify, and say what was found."""

from dover.pipeline.beside import replay_beside_control
from dover.pipeline.investigation import investigate
from dover.pipeline.options import Options, Progress
from dover.pipeline.planning import Plan, plan

__all__ = ["Options", "Plan", "Progress", "investigate", "plan", "replay_beside_control"]
