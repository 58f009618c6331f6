"""Versions of a project other than the one on disk: a commit, or a version plus a patch.

Nothing here changes the user's files, index or history.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from dover.errors import BadInput
from dover.project import git
from dover.project.git import repository
from dover.project.tree import source_files
from dover.text import one_line

_GITLINK = b"160000"
_SYMLINK = b"120000"
_LARGEST_NEW_FILE = 2**23
_NAMING = rb"""["'/]%(word)s(\.py)?["'/]|(import|from) \.*%(word)s\b"""


@dataclass(frozen=True, eq=False)
class Version:
    """The working tree, but for `files`. Those that git ignores are the same in every version."""

    root: Path
    name: str = "the working tree"
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """By their paths from `root`. None is a file that this version lacks."""
    commit: str | None = None
    """The full hash, if this version is just what was committed."""

    @cached_property
    def digest(self) -> str:
        """Tells this version from the others of the same working tree."""
        return hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()[:16]

    def read(self, name: str) -> bytes | None:
        if name in self.files:
            return self.files[name]
        return path.read_bytes() if (path := self.root / name).is_file() else None

    def differences(self, other: "Version") -> list[str]:
        return sorted(n for n in {*self.files, *other.files} if self.read(n) != other.read(n))

    def with_files(self, files: Mapping[str, bytes | None], name: str | None = None) -> "Version":
        """With a new `name`, it is no longer taken for its commit."""
        files = {**self.files, **files}
        return Version(self.root, name, files) if name else replace(self, files=files)

    def patched(self, diff: str | bytes, folder: Path | None = None) -> "Version":
        """This version plus a unified diff, whose paths start at `folder` or else at the root."""
        data = diff if isinstance(diff, bytes) else diff.encode(errors="surrogateescape")
        data += b"" if data.endswith(b"\n") else b"\n"
        starts = [folder.relative_to(self.root)] if folder else []
        refusals = []
        for start in dict.fromkeys([Path(), *starts]):
            for strip in ("-p1", "-p0"):
                try:
                    return self.with_files(self._apply(data, start, strip), f"{self.name}, patched")
                except _GitError as error:
                    refusals.append(str(error))
        raise BadInput(
            f"The patch does not apply to {self.name}: {refusals[0]}.",
            "Make it with `git diff`, which gives each hunk the lines around it. "
            "If it is applied already, give no patch.",
        )

    def _apply(self, diff: bytes, start: Path, strip: str) -> dict[str, bytes | None]:
        with _outside_any_repository() as scratch:
            # Reversed, a patch lists the old names of the files that it renames.
            listed = b"".join(
                _git(scratch, "apply", strip, "--numstat", "-z", *way, given=diff)
                for way in ([], ["--reverse"])
            )
            names = {os.fsdecode(line.split(b"\t", 2)[-1]) for line in listed.split(b"\0") if line}
            if outside := [n for n in names if Path(n).is_absolute() or ".." in Path(n).parts]:
                raise _GitError(f"{outside[0]} lies outside the project")
            _write(scratch, {name: self.read((start / name).as_posix()) for name in names})
            _git(scratch, "apply", strip, "--ignore-whitespace", given=diff)
            if links := [name for name in names if (scratch / name).is_symlink()]:
                raise _GitError(f"it makes {links[0]} a link")
            patched = Version(scratch)
            return {(start / name).as_posix(): patched.read(name) for name in names}


def at_commit(root: Path, revision: str) -> Version:
    """The project as it was committed, with the files that are only on this machine."""
    if repository(root) != root:
        raise BadInput(
            f"{root} is not in a git repository, so there is no {revision} to compare with.",
            "Give the change as a file, with --patch FILE.",
        )
    try:
        found = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except _GitError:
        raise BadInput(
            f"git knows no commit {revision!r} in {root}.",
            "Name a commit, a branch or a tag that `git log` shows, or use --patch FILE.",
        ) from None
    commit = found.decode().strip()
    files: dict[str, bytes | None] = {}
    # Unlike `git diff`, these never write the index.
    raw = _git(root, "diff-index", "-z", "--no-renames", "--raw", commit).split(b"\0")
    for details, path in zip(raw[::2], raw[1::2], strict=False):
        mode, now, blob = details.lstrip(b":").split()[:3]
        if not {mode, now} & {_GITLINK, _SYMLINK}:
            name = os.fsdecode(path)
            show = ("cat-file", "--filters", f"--path={name}", blob.decode())
            files[name] = _git(root, *show) if int(mode) else None
    tracked = Version(root, revision, files, commit)
    return tracked.with_files(dict.fromkeys(_added_since(tracked)))


@dataclass(frozen=True)
class Commit:
    hash: str
    parents: list[str]
    subject: str

    def __str__(self) -> str:
        return f'{self.hash[:7]} ("{one_line(self.subject, 60)}")'


def commits_from(root: Path, first: str) -> list[Commit]:
    """`first`, and then each commit of HEAD's own line that it lacks, oldest first.

    A merge stands for the branch that it brought in. Where `first` is not on that line, the
    commit that the others start from comes second.
    """

    def log(*revisions: str) -> list[Commit]:
        listed = _git(root, "rev-list", "--first-parent", "--format=%P%x00%s", *revisions, "--")
        found = re.findall(r"commit (\w+)\n(.*)\0(.*)\n", listed.decode(errors="replace"))
        return [Commit(name, parents.split(), subject) for name, parents, subject in found[::-1]]

    is_shallow = _git(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    shallow = BadInput(
        f"This clone is shallow, and lacks the history since the last good commit, {first[:7]}.",
        "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`.",
    )
    try:
        (start,) = log("-1", "--end-of-options", first)
        later = log("HEAD", f"^{start.hash}")
    except (_GitError, ValueError):
        gone = BadInput(
            f"git does not have the last good commit, {first[:7]}, as after a rebase or a squash.",
            "Fetch it, or once the case passes again, run --update-baseline on this branch.",
        )
        raise (shallow if is_shallow else gone) from None
    if is_shallow and later and not later[0].parents:
        raise shallow
    base = later[0].parents[:1] if later else ["HEAD"]
    return [start, *(c for name in base for c in log("-1", name) if c != start), *later]


def _added_since(commit: Version) -> Iterator[str]:
    """The untracked files that are new. One that the committed source names was there already:
    without it the old code would crash, and any change at all would seem to mend that."""
    root, others = commit.root, ("ls-files", "-z", "--others", "--exclude-standard")
    names = [os.fsdecode(path) for path in _git(root, *others).split(b"\0")]
    names = [name for name in names if name not in commit.files and _is_new_source(root, name)]
    source = b""
    if names and commit.differences(Version(root)):  # Otherwise they are all of the change.
        committed = {path.relative_to(root).as_posix() for path in source_files(root)} - {*names}
        source = b"\n".join(commit.read(name) or b"" for name in committed)
    listed = _git(root, *others, "--directory").split(b"\0")
    folders = [Path(os.fsdecode(path)) for path in listed if path.endswith(b"/")]
    named = cache(lambda word: re.search(_NAMING % {b"word": re.escape(os.fsencode(word))}, source))
    for path in map(Path, names):
        top = next((folder for folder in folders if folder in path.parents), path)
        if not named(top.name.removesuffix(".py")):
            yield path.as_posix()


def diff_between(old: Version, new: Version) -> str:
    """The unified diff that `git apply` takes at the root. A binary file is only named."""
    names = old.differences(new)
    with _outside_any_repository() as scratch:
        for side, version in (("a", old), ("b", new)):
            (scratch / side).mkdir()
            _write(scratch / side, {name: version.read(name) for name in names})
        plain = ("--no-prefix", "--no-color", "--no-ext-diff", "--no-renames")
        diff = _git(scratch, "diff", "--no-index", *plain, "a", "b", fine=(0, 1))
    return diff.decode(errors="replace")


def _is_new_source(root: Path, name: str) -> bool:
    """An untracked .env, environment or data set is part of the machine, so of every version."""
    path = root / name
    environment = any((root / above / "pyvenv.cfg").exists() for above in Path(name).parents)
    hidden = any(part.startswith(".") or part == "__pycache__" for part in Path(name).parts)
    small = path.is_file() and path.stat().st_size <= _LARGEST_NEW_FILE
    return small and not (hidden or environment or path.suffix == ".env")


class _GitError(BadInput):
    pass


@contextmanager
def _outside_any_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="dover-") as scratch:
        (work := Path(scratch, "work")).mkdir()
        yield work


def _write(folder: Path, files: Mapping[str, bytes | None]) -> None:
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _git(folder: Path, *arguments: str, given: bytes = b"", fine: tuple[int, ...] = (0,)) -> bytes:
    if not shutil.which("git"):
        raise BadInput("Comparing versions of a project needs git.", "Install git.")
    done = git.run(folder, *arguments, given=given, GIT_CEILING_DIRECTORIES=str(folder.parent))
    if done.returncode not in fine:
        raise _GitError(one_line(done.stderr.decode(errors="replace").replace("error: ", ""), 300))
    return done.stdout
