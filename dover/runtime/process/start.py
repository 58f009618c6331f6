"""Putting a whole process under one run's capture."""

import builtins
from typing import Any

from dover.runtime.capture.action import Action
from dover.runtime.capture.hooks import hook
from dover.runtime.capture.scope import ProcessScope, Scope
from dover.runtime.channel import Channel
from dover.runtime.job import WorkerJob
from dover.runtime.replay.session import ReplaySession
from dover.runtime.replay.supervised import SupervisedSession


def start(job: WorkerJob, channel: Channel) -> SupervisedSession:
    session: SupervisedSession
    if job.trace:
        from dover.runtime.replay.traced import TraceSession

        session = TraceSession(job, job.trace, channel)
    elif job.recording:
        session = ReplaySession(job, job.recording, channel)
    else:
        session = SupervisedSession(job, channel)
    ProcessScope.root = lambda: session.root if session.open else None
    return session


def capture_input() -> None:
    @hook(builtins, "input")
    def _(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if scope.inside == "human":
            return original(*args)
        question = str(args[0]) if args else ""
        return scope.perform(Action.human(question), lambda: original(*args))
