"""`dover report`: write the page of an investigation, a run or a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dover.cli.options import Json, Pick
from dover.cli.output import check_destination, print_json
from dover.text import printable

if TYPE_CHECKING:
    from dover.findings import Archive, Investigation

Subject = Annotated[
    str,
    typer.Argument(
        metavar="[INVESTIGATION_OR_RUN_OR_LOG]",
        help="An id or its start, or a file. `last` is the latest investigation, or else run.",
    ),
]
Out = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="FILE", help="Where to write the page.")
]


def command(
    subject: Subject = "last", out: Out = None, pick: Pick = None, as_json: Json = False
) -> None:
    """Write one HTML file to send to a colleague. It runs nothing."""
    from dover.findings import Archive
    from dover.report import write_investigation, write_located
    from dover.report.pages import suspects
    from dover.trace.store import Store

    check_destination(out, subject)
    store = Store()
    archive = Archive(store.home)
    if (found := _investigation(archive, subject)) is None:
        run = store.find(subject, pick)
        found = archive.about(run.id)
    if found:
        path = write_investigation(found, store, out or archive.folder(found.id) / "report.html")
    else:
        path = write_located(run, suspects(run), out or _file_for(run.id))
    if as_json:
        print_json({"report": str(path.absolute())})
    else:
        print(printable(str(path)))


def _investigation(archive: "Archive", subject: str) -> "Investigation | None":
    """The investigation that `subject` names. None where it must be a run or a log."""
    ids = archive.ids()
    if Path(subject).is_file():
        named = Path(subject).name == "findings.json"
    else:
        named = bool(ids) if subject == "last" else any(name.startswith(subject) for name in ids)
    return archive.find(subject) if named else None


def _file_for(run_id: str) -> Path:
    """A file in the working folder. A log chooses its own id, which may hold anything."""
    plain = "".join(c if c.isalnum() or c in "-_" else "-" for c in run_id[:60])
    return Path(f"report-{plain}.html")
