"""Retrievers, vector searches and embeddings, which are recorded and served like tools."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import VectorStore

from dover.adapter import Action, Codec, Scope, TracedResult, hook, hook_subclasses
from dover_adapters.langgraph import traces

_SEARCHES = (
    "similarity_search",
    "similarity_search_with_score",
    "similarity_search_by_vector",
    "max_marginal_relevance_search",
)
_BETWEEN = "\n\n---\n\n"

# A retriever searches a store, which embeds the query: the outermost of them is the step.
_reading: ContextVar[bool] = ContextVar("dover_reading", default=False)


class _DocumentsCodec(Codec):
    def text(self, value: Any) -> str:
        try:
            return _BETWEEN.join(_document(found).page_content for found in value)
        except (AttributeError, TypeError):  # A user's retriever may give anything.
            return super().text(value)

    def edit(self, original: Any, text: str) -> Any:
        found = original or [Document("")]
        edited = []
        for at, content in enumerate(text.split(_BETWEEN) if text else []):
            like = found[min(at, len(found) - 1)]
            document = _document(like).model_copy(update={"page_content": content})
            edited.append((document, *like[1:]) if isinstance(like, tuple) else document)
        return edited

    def recover(self, traced: TracedResult) -> Any:
        if traced.error:
            raise traced.error
        return traces.documents(traced.saved) or self.edit(None, super().text(traced.value or ""))


class _VectorsCodec(Codec):
    def text(self, value: Any) -> str:
        return f"[{len(value) if len(value) and hasattr(value[0], '__len__') else 1} vectors]"


def install() -> None:
    retrieve, aretrieve = _wrappers(
        lambda retriever: retriever.name or "retriever", _DocumentsCodec()
    )
    hook(BaseRetriever, "invoke")(retrieve)
    hook(BaseRetriever, "ainvoke")(aretrieve)

    search, asearch = _wrappers(lambda _: "retriever", _DocumentsCodec())
    hook_subclasses(
        VectorStore, dict.fromkeys(_SEARCHES, search) | {f"a{name}": asearch for name in _SEARCHES}
    )

    embed, aembed = _wrappers(lambda _: "embeddings", _VectorsCodec())
    hook_subclasses(
        Embeddings,
        {
            "embed_query": embed,
            "embed_documents": embed,
            "aembed_query": aembed,
            "aembed_documents": aembed,
        },
        skip=lambda kind: kind.__module__.startswith("langchain_openai."),  # It is seen as HTTP.
    )


def _wrappers(name: Callable[[Any], str], codec: Codec) -> tuple[Any, Any]:
    def action(reader: Any, args: Any, kwargs: Any) -> Action:
        asked = args[0] if args else next(iter(kwargs.values()), None)
        options = {key: kwargs[key] for key in ("k", "filter") if key in kwargs}
        return Action.tool(name(reader), {"query": asked, **options}, codec=codec, harmless=True)

    def read(scope: Scope, original: Any, reader: Any, args: Any, kwargs: Any) -> Any:
        if _reading.get() or scope.inside == "model":
            return original(*args, **kwargs)
        token = _reading.set(True)
        try:
            return scope.perform(action(reader, args, kwargs), lambda: original(*args, **kwargs))
        finally:
            _reading.reset(token)

    async def aread(scope: Scope, original: Any, reader: Any, args: Any, kwargs: Any) -> Any:
        if _reading.get() or scope.inside == "model":
            return await original(*args, **kwargs)
        token = _reading.set(True)
        try:
            asked = action(reader, args, kwargs)
            return await scope.aperform(asked, lambda: original(*args, **kwargs))
        finally:
            _reading.reset(token)

    return read, aread


def _document(found: Any) -> Document:
    document: Document = found[0] if isinstance(found, tuple) else found
    return document
