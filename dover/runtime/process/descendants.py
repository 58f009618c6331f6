"""Finding and killing a run's processes. Most runs leave none, and so never load psutil."""

import os
import sys
from contextlib import suppress


def children() -> list[int]:
    if sys.platform == "linux":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return []
    import psutil

    return [child.pid for child in psutil.Process().children()]


def kill_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
