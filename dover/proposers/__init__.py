"""Sources of edits. They may be weak, because every edit is verified by replay."""

from dover.proposers.proposal import Failure, Proposal, Proposer

__all__ = ["Failure", "Proposal", "Proposer"]
