"""The adapter for LangGraph, and for the LangChain models and tools that graphs use.

It is loaded as `langgraph.pregel` is imported, which may be halfway through `langgraph.graph` or
`langgraph.prebuilt`. So nothing here imports those.
"""

from dover_adapters.langgraph.app import LangGraph

adapter = LangGraph()

__all__ = ["adapter"]
