"""The `report` operation: one HTML page of an investigation, a verification, a run or a log."""

from pathlib import Path

from dover.findings import Archive, Investigation
from dover.findings.archive import FINDINGS_FILE, Verifications
from dover.report import pages, write_investigation, write_located, write_verification
from dover.service.inputs import check_destination
from dover.trace.store import Store


def report(subject: str = "last", *, out: Path | None = None, pick: str | None = None) -> Path:
    """Writes the page and returns its path. A run that was investigated gets that page."""
    check_destination(out, subject)
    store = Store()
    archive, verifications = Archive(store.home), Verifications(store.home)
    if subject in verifications.ids():
        page = out or verifications.report(subject)
        return write_verification(verifications.load(subject), store, page)
    if (found := _investigation(archive, subject)) is None:
        run = store.find(subject, pick)
        if (found := archive.about(run.id)) is None:
            return write_located(run, pages.suspects(run), out or _file_for(run.id))
    return write_investigation(found, store, out or archive.report(found.id))


def _investigation(archive: Archive, subject: str) -> Investigation | None:
    """The investigation that `subject` names. None where it must be a run or a log."""
    ids = archive.ids()
    if Path(subject).is_file():
        named = Path(subject).name == FINDINGS_FILE
    else:
        named = bool(ids) if subject == "last" else any(name.startswith(subject) for name in ids)
    return archive.find(subject) if named else None


def _file_for(run_id: str) -> Path:
    """A file in the working folder. A log chooses its own id, which may hold anything."""
    plain = "".join(c if c.isalnum() or c in "-_" else "-" for c in run_id[:60])
    return Path(f"report-{plain}.html")
