"""`dover export`: write a run as OTLP JSON."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dover.cli.options import Pick, RunOrLog
from dover.cli.output import check_destination, say
from dover.text import count

Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="FILE", help="Where to write. Default: standard output."),
]


def command(run: RunOrLog, out: Out = None, pick: Pick = None) -> None:
    """Write a run as OTLP JSON, for Jaeger, Phoenix, Langfuse and other trace viewers."""
    from dover.files import write_atomic
    from dover.trace import otlp
    from dover.trace.redact import Redactor
    from dover.trace.store import Store

    check_destination(out, run)
    found = Store().find(run, pick)
    # A recording was masked as it was written, but a log was not.
    text = Redactor()(otlp.dumps(found))
    if out is None:
        sys.stdout.buffer.write(text.encode())
    else:
        write_atomic(out, text)
        say(f"Wrote {count(len(found.steps), 'step')} of run {found.id} to {out}.")
