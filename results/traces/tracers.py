"""Switching each real tracer on. Nothing is sent beyond this machine.

Each function returns a context manager for one turn of a thread, and a function that gives the
text of an export of everything traced since it was last called.
"""

import json
import os
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import exports
import shop
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


def langsmith(framework):
    received = []
    os.environ.update(
        LANGSMITH_ENDPOINT=_collector(received), LANGSMITH_TRACING="true", LANGSMITH_API_KEY="none"
    )
    import langsmith
    from langsmith.run_trees import get_cached_client
    from langsmith.wrappers import wrap_anthropic, wrap_openai

    if framework == "openai_agents":
        import agents
        from langsmith.integrations.openai_agents_sdk import OpenAIAgentsTracingProcessor

        agents.set_trace_processors([OpenAIAgentsTracingProcessor()])

    def wrap(client):
        return (wrap_openai if hasattr(client, "chat") else wrap_anthropic)(client)

    shop.as_client = wrap
    shop.as_tool, shop.as_agent = langsmith.traceable(run_type="tool"), langsmith.traceable

    def turn(thread):
        if framework != "openai":
            return nullcontext()
        return langsmith.tracing_context(metadata={"thread_id": thread})

    def export():
        get_cached_client().flush()
        batches, received[:] = received[:], []
        return exports.langsmith(batches)

    return turn, export


def langfuse(framework, write=exports.langfuse):
    import langfuse

    provider, memory = _provider(), InMemorySpanExporter()
    client = langfuse.Langfuse(
        public_key="pk-lf-none",
        secret_key="none",
        base_url=_collector([]),
        tracer_provider=provider,
        span_exporter=memory,
    )
    shop.as_tool, shop.as_agent = langfuse.observe(as_type="tool"), langfuse.observe()
    if framework == "langgraph":
        from langfuse.langchain import CallbackHandler

        shop.CALLBACKS.append(CallbackHandler())
    elif framework == "openai":
        import langfuse.openai
    elif framework in ("openai_agents", "autogen"):
        _openinference(framework, provider)
    else:
        _native(framework)

    def export():
        client.flush()
        return write(_drain(memory))

    return lambda thread: langfuse.propagate_attributes(session_id=thread), export


def langfuse_otlp(framework):
    """What Langfuse's SDK sends, saved by a collector and not by Langfuse."""
    return langfuse(framework, exports.otlp)


def openinference(framework):
    from openinference.instrumentation import OITracer, TraceConfig, using_session

    provider, memory = _provider(), InMemorySpanExporter()
    _openinference(framework, provider)
    provider.add_span_processor(SimpleSpanProcessor(memory))
    tracer = OITracer(provider.get_tracer("shop"), TraceConfig())
    shop.as_tool, shop.as_agent = tracer.tool, tracer.agent
    return using_session, lambda: exports.otlp(_drain(memory))


def own(framework):
    """The framework's own tracing, with OpenTelemetry's for the openai SDK where that is needed."""
    if framework == "openai_agents":
        return _agents_sdk()
    provider, memory = _provider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    _native(framework)
    if framework != "openai":
        shop.as_agent = provider.get_tracer("shop").start_as_current_span("request")

    def export():
        if framework == "langgraph":
            from langsmith.run_trees import get_cached_client

            get_cached_client().flush()
        return exports.otlp(_drain(memory))

    return lambda thread: nullcontext(), export


def _native(framework):
    if framework == "pydantic_ai":
        from pydantic_ai import Agent

        Agent.instrument_all()
    elif framework == "agent_framework":
        from agent_framework.observability import enable_instrumentation

        enable_instrumentation(enable_sensitive_data=True)
    elif framework == "langgraph":
        os.environ.update(
            LANGSMITH_ENDPOINT=_collector([]),
            LANGSMITH_TRACING="true",
            LANGSMITH_TRACING_MODE="otel",
            LANGSMITH_API_KEY="none",
        )
    else:
        os.environ.update(
            OTEL_SEMCONV_STABILITY_OPT_IN="gen_ai_latest_experimental",
            OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="span_only",
        )
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

        OpenAIInstrumentor().instrument()


def _openinference(framework, provider):
    if framework == "langgraph":
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument()
    elif framework == "autogen":
        from openinference.instrumentation.autogen_agentchat import AutogenAgentChatInstrumentor

        AutogenAgentChatInstrumentor().instrument()
    elif framework == "openai_agents":
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

        OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
    elif framework == "pydantic_ai":
        from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor

        provider.add_span_processor(OpenInferenceSpanProcessor())
        _native(framework)
    elif framework == "agent_framework":
        from openinference.instrumentation import agent_framework

        provider.add_span_processor(agent_framework.AgentFrameworkToOpenInferenceProcessor())
        _native(framework)
    else:
        from openinference.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument()


def _agents_sdk():
    import agents
    from agents.tracing.processor_interface import TracingExporter
    from agents.tracing.processors import BatchTraceProcessor

    rows = []

    class Memory(TracingExporter):
        def export(self, items):
            rows.extend(map(exports.agents_sdk, items))

    processor = BatchTraceProcessor(Memory())
    agents.set_trace_processors([processor])

    def export():
        processor.force_flush()
        lines, rows[:] = rows[:], []
        return "".join(lines)

    return lambda thread: nullcontext(), export


def _provider():
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = _collector([])
    trace.set_tracer_provider(provider := TracerProvider())
    return provider


def _drain(memory):
    spans = memory.get_finished_spans()
    memory.clear()
    return spans


def _collector(received):
    """Start a server on loopback that keeps the JSON that is posted to it, and give its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            limits = {
                "use_multipart_endpoint": False,
                "size_limit": 100,
                "size_limit_bytes": None,
                "scale_up_nthreads_limit": 1,
                "scale_up_qsize_trigger": 1000,
                "scale_down_nempty_trigger": 4,
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"batch_ingest_config": limits}).encode())

        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.do_GET()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
