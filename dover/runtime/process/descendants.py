"""Finding and killing the processes that a run started."""

from contextlib import suppress

import psutil


def children() -> list[int]:
    return [child.pid for child in psutil.Process().children()]


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
