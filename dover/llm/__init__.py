"""dover's own calls to a model, on any OpenAI-compatible endpoint."""

from dover.llm.client import Llm

__all__ = ["Llm"]
