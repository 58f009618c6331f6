"""The interface that framework adapters are written against. docs/adapters.md explains it."""

from dover.edits import parse_reply
from dover.errors import BadInput
from dover.frameworks import AppManifest, Framework
from dover.runtime.adapters import Adapter, Invocation, require_attributes, require_parameters
from dover.runtime.capture.action import Action, Codec, ModelCodec, TracedResult, approves, to_json
from dover.runtime.capture.call import Call
from dover.runtime.capture.generators import astep_through, step_through
from dover.runtime.capture.hooks import hook, hook_subclasses
from dover.runtime.capture.lines import SourceLine, built_at, defined_at, track_construction
from dover.runtime.capture.scope import Scope, current, within
from dover.runtime.capture.streams import StreamCodec, aperform_stream, perform_stream
from dover.runtime.capture.values import Unstorable, decode, encode, register
from dover.runtime.tools import instances
from dover.runtime.wrapping import hook_launcher
from dover.trace.model import Instructions
from dover.trace.prompt import Message, Prompt, Reply, ToolCall, ToolSpec, Usage
from dover.trace.wire import render_prompt

__all__ = [
    "Action",
    "Adapter",
    "AppManifest",
    "BadInput",
    "Call",
    "Codec",
    "Framework",
    "Instructions",
    "Invocation",
    "Message",
    "ModelCodec",
    "Prompt",
    "Reply",
    "Scope",
    "SourceLine",
    "StreamCodec",
    "ToolCall",
    "ToolSpec",
    "TracedResult",
    "Unstorable",
    "Usage",
    "aperform_stream",
    "approves",
    "astep_through",
    "built_at",
    "current",
    "decode",
    "defined_at",
    "encode",
    "hook",
    "hook_launcher",
    "hook_subclasses",
    "instances",
    "parse_reply",
    "perform_stream",
    "register",
    "render_prompt",
    "require_attributes",
    "require_parameters",
    "step_through",
    "to_json",
    "track_construction",
    "within",
]
