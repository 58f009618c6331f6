"""Runs that are forked with their libraries imported behave as if they had started from cold."""

import gzip
import json
import os
import re
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from dover.project.versions import Version
from dover.runner import launcher
from dover.runner.starts import COLD_START
from dover.trace.model import Fork
from tests.runtime import desk
from tests.support.apps import executions, record, replay, runner_for, story, write_app

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="All starts are cold elsewhere.")
slow = pytest.mark.slow
SCRIPT = [sys.executable, "app.py"]


def test_what_one_run_imported_is_ready_for_the_next_runner():
    path = write_app("""
        import sys

        def app(task):
            ready = "pydantic.alias_generators" in sys.modules
            import pydantic.alias_generators
            return str(ready)
    """)
    record(path)
    assert record(path).output == "True"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(text))


def run_once(path):
    """A run in a private copy, as an experiment's is."""
    return record(path, in_place=False)


def seen(run):
    return run.output, run.exit_code, run.traceback, run.error, story(run)


def cold(path):
    """The same run, through a shell, which dover can only start from cold."""
    runner = runner_for(path)
    command = ["sh", "-c", 'exec "$@"', "sh", *runner.scenario.command]
    other = write_app("", "elsewhere", command=command, expect=None)
    other.rename(path.with_name("cold.yaml"))
    run = run_once(path.with_name("cold.yaml"))
    assert "sh is not the Python" in run.state[COLD_START]
    return run


def same_as_cold(path):
    run = run_once(path)
    assert seen(run) == seen(cold(path))
    return run


def command(source, words=SCRIPT, **scenario):
    return write_app(source, command=words, **{"expect": None} | scenario)


START = """
import gc, signal, sys, threading
import httpx

def show(**facts):
    for name, value in facts.items():
        print(name, value)

main = sys.modules["__main__"]
show(name=__name__, file=__file__, names=sorted(vars(main)), package=__package__)
show(spec=__spec__ and __spec__.name, loader=type(__loader__).__name__)
show(is_main=vars(main) is globals())
show(argv=sys.argv, words=sys.orig_argv, python=sys.executable, flags=sys.flags, cwd=os.getcwd())
show(path=sys.path, order=list({"a", "b", "c", "d"}), gc=gc.isenabled())
show(env=sorted(set(os.environ) - {"_", "SHLVL", "OLDPWD"}), task=os.environ["DOVER_TASK"])
show(files=os.listdir("/proc/self/fd"), threads=threading.enumerate()[1:], input=sys.stdin.read())
show(signals=[signal.getsignal(n) for n in range(1, 18)], wakeup=signal.set_wakeup_fd(-1))
for stream in (sys.stdin, sys.stdout, sys.stderr):
    facts = stream.seekable(), stream.line_buffering, stream.write_through, stream.errors
    show(stream=stream, buffer=stream.buffer, facts=facts)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["app.py", "{task}", "-x"],
        pytest.param(["./tools/../app.py"], marks=slow),
        pytest.param(["tools/start.py"], marks=slow),
        pytest.param(["-m", "tools", "{task}"], marks=slow),
        pytest.param(["-m", "tools.start"], marks=slow),
    ],
    ids=" ".join,
)
def test_a_warm_command_starts_as_a_cold_one_does(words):
    write(dict.fromkeys(["tools/__main__.py", "tools/start.py"], f"import os\n{START}"))
    run = same_as_cold(command(START, [sys.executable, *words]))
    assert run.exit_code == 0
    assert COLD_START not in run.state


@slow
@pytest.mark.parametrize("line", [sys.executable, f"/usr/bin/env {Path(sys.executable).name}"])
def test_a_console_script_starts_warm(line, monkeypatch):
    write({"bin/desk": f"#!{line}\nimport os\n{START}".replace("words=sys.orig_argv, ", "")})
    Path("bin/desk").chmod(0o755)
    folders = [Path(sys.executable).parent, Path("bin").resolve(), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    run = same_as_cold(command("", ["desk", "{task}"]))
    assert run.exit_code == 0
    assert COLD_START not in run.state


ENDINGS = {
    "all that is left to do": """
        import atexit, concurrent.futures, ctypes, gzip, io, sys, threading, time, weakref, zipfile
        import httpx
        NOTE = "finalised"

        class Parting:
            def __del__(self):
                print(NOTE, flush=True)

        def late():
            time.sleep(0.05)
            print("thread")

        parting = Parting()
        threading.Thread(target=late).start()
        threading.Thread(target=time.sleep, args=[99], daemon=True).start()
        atexit.register(print, "first registered")
        atexit.register(print, "last registered")
        sys.stdout.reconfigure(encoding="utf-8")
        sys.exit("No refund.")
    """,
    "an error in an import": "import httpx, helper",
    "a syntax error": "def (",
    "a large code": "raise SystemExit(258)",
    "a negative code": "raise SystemExit(-2)",
    "an interrupt": "raise KeyboardInterrupt",
    "a signal": "print('before', flush=True); os.kill(os.getpid(), 15)",
    "a handled signal": "import signal; signal.signal(14, lambda *_: exit(4)); "
    "signal.setitimer(0, 0.01); signal.pause()",
    "no clean-up": "import atexit; atexit.register(print, 'never'); os._exit(7)",
    "its own hook": "import sys; sys.excepthook = lambda *e: print(e[0], e[2].tb_lineno); 1 / 0",
    "output from C": "import ctypes; ctypes.CDLL(None).puts(b'from C')",
    "wrapped output": "import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print(1)",
    "another program": "os.execvp('echo', ['echo', 'replaced'])",
    "child processes": """
        import multiprocessing, subprocess, sys

        def square(n):
            return n * n

        if __name__ == "__main__":
            for how in ("fork", "spawn"):
                with multiprocessing.get_context(how).Pool(1) as pool:
                    print(pool.map(square, [2, 3]), flush=True)
            subprocess.run([sys.executable, "-c", "print(hash('a'))"])
    """,
}


@pytest.mark.parametrize(
    "ending", [pytest.param(name, marks=[slow] if n else []) for n, name in enumerate(ENDINGS)]
)
@pytest.mark.parametrize("unbuffered", ["", pytest.param("1", marks=slow)])
def test_a_warm_command_ends_as_a_cold_one_does(ending, unbuffered, monkeypatch, request):
    if unbuffered:
        monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
        request.getfixturevalue("own_supervisor")
    write({"helper.py": "import json\njson.loads('{')"})
    run = same_as_cold(command(ENDINGS[ending]))
    assert run.output or run.exit_code
    assert COLD_START not in run.state


def test_files_that_a_warm_command_left_open_are_finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    run = run_once(
        command(f"""
            import gzip, tempfile, zipfile
            os.chdir({str(folder)!r})
            plain, packed = open("plain", "w"), gzip.open("packed", "wt")
            archive, scratch = zipfile.ZipFile("archive", "w"), tempfile.NamedTemporaryFile(dir=".")
            plain.write("a"), packed.write("b"), archive.writestr("name", "c")
        """)
    )
    assert COLD_START not in run.state
    assert sorted(file.name for file in folder.iterdir()) == ["archive", "packed", "plain"]
    assert (folder / "plain").read_text() == "a"
    assert gzip.decompress((folder / "packed").read_bytes()) == b"b"
    assert zipfile.Path(folder / "archive", "name").read_text() == "c"


def test_each_warm_run_draws_its_own_numbers_and_reads_the_source_afresh():
    path = command("import httpx, random, helper; print(helper.WORD, random.random())")
    write({"helper.py": "WORD = 'old'"})
    runner = runner_for(path)
    patched = runner.at(Version(root=path.parent, files={"helper.py": b"WORD = 'new'"}))
    runs = [one.record(runner.scenario.cases[0]) for one in (runner, patched, runner)]
    words, numbers = zip(*(run.output.split() for run in runs), strict=True)
    assert words == ("old", "new", "old")
    assert len(set(numbers)) == 3
    assert not any(COLD_START in run.state for run in runs)


CONFLICTS = {
    "sets OPENAI_API_VERSION": """
        os.environ["OPENAI_API_VERSION"] = "2031"
        open("starts", "a").write(".")
        import openai
        print(openai.api_version, open("starts").read())
    """,
    "sets AZURE_OPENAI_ENDPOINT": """
        from dotenv import load_dotenv
        load_dotenv()
        import openai
        print(openai.azure_endpoint)
    """,
    "sets SSL_CERT_FILE": """
        os.environ["SSL_CERT_FILE"] = os.environ["SSL_CERT_DIR"] = os.devnull
        import aiohttp
        print(aiohttp.connector._SSL_CONTEXT_VERIFIED.cert_store_stats())
    """,
    "sets OMP_NUM_THREADS": """
        import httpx, multiprocessing

        def limit():
            os.environ["OMP_NUM_THREADS"] = "3"

        with multiprocessing.get_context("fork").Pool(1, limit) as pool:
            print(pool.apply(os.getenv, ["OMP_NUM_THREADS"]))
    """,
    "replaces ssl.SSLContext before it imports urllib3": """
        import ssl
        class Own(ssl.SSLContext): ...
        ssl.SSLContext = Own
        import urllib3, requests
        print(urllib3.util.ssl_.SSLContext)
    """,
    "replaces time.sleep before it imports openai": """
        from unittest import mock
        mock.patch("time.sleep").start()
        import openai
        print("patched")
    """,
    "replaces the module anyio": """
        import sys
        sys.modules["anyio"] = None
        import openai
    """,
    "of its own named openai": """
        import sys
        sys.path.insert(0, "vendored")
        import openai
        print(openai.WHOSE)
    """,
}


@pytest.mark.parametrize(
    "reason", [pytest.param(name, marks=[slow] if n else []) for n, name in enumerate(CONFLICTS)]
)
def test_a_command_that_would_change_an_imported_library_starts_again_from_cold(reason):
    write({".env": "AZURE_OPENAI_ENDPOINT=http://127.0.0.1:9", "vendored/openai.py": "WHOSE = 1"})
    path = command(CONFLICTS[reason])
    run = run_once(path)
    assert reason in run.state[COLD_START]
    if reason == "sets OPENAI_API_VERSION":  # The default suite has no time for a second start.
        assert run.output == "2031 .\n"
    else:
        assert seen(run) == seen(cold(path))


@slow
def test_settings_and_patches_that_no_import_depends_on_leave_a_command_warm(server):
    server.script = desk.model
    write({".env": "OPENAI_ORG_ID=desk"})
    source = """
        from dotenv import load_dotenv
        load_dotenv()
        import openai
        openai.max_retries, openai.OpenAI = 7, lambda: openai.Client(max_retries=0)
        print(openai.OpenAI().organization)
    """
    run = same_as_cold(command(source))
    assert (run.output, run.state.get(COLD_START)) == ("desk\n", None)


@slow
def test_a_module_beside_the_script_hides_an_imported_library():
    run_once(command("import httpx"))
    write({"httpx.py": "WHOSE = 'mine'"})
    run = run_once(command("import httpx; print(httpx.WHOSE)"))
    assert run.state[COLD_START] == "The app has a module of its own named httpx."


@slow
@pytest.mark.usefixtures("own_supervisor")
@pytest.mark.parametrize("how", ["command", "app"])
def test_libraries_are_imported_under_the_scenarios_variables_and_serve_no_others(how, monkeypatch):
    monkeypatch.setattr(launcher, "_MOST_SUPERVISORS", 2)
    source = "import openai\ndef app(task): return openai.api_version\nprint(app(0), end='')"
    runs = []
    for version in (versions := ["2031", "2032", "2031", "2033"]):
        write({"settings": f"OPENAI_API_VERSION={version}"})
        started = {"command": SCRIPT} if how == "command" else {}
        runs.append(run_once(write_app(source, env_file="settings", **started)))
    assert [run.output for run in runs] == versions
    if how == "command":
        assert not any(COLD_START in run.state for run in runs[:3])
        assert "another OPENAI_API_VERSION" in runs[3].state[COLD_START]


@slow
@pytest.mark.usefixtures("own_supervisor")
def test_a_library_that_starts_a_thread_is_not_forked(monkeypatch):
    thread = (
        "import threading, time; threading.Thread(target=time.sleep, args=[9], daemon=1).start()"
    )
    write({"site-packages/tiktoken.py": thread})
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").resolve()))
    run = run_once(command("import threading, tiktoken; print(threading.active_count())"))
    assert (run.output, run.state[COLD_START]) == (
        "2\n",
        "A library starts a thread as it is imported.",
    )


@slow
@pytest.mark.usefixtures("own_supervisor")
@pytest.mark.parametrize("change", ["edited", "installed"])
def test_a_library_that_has_changed_is_imported_afresh(change, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(Path("user").resolve()))
    packages = sysconfig.get_path("purelib", "posix_user", {"userbase": Path("user").resolve()})
    monkeypatch.setenv("PYTHONPATH", packages)
    optional = "try: from extra import WORD\nexcept ImportError: WORD = 'old'"
    write({f"{packages}/tiktoken.py": optional})
    path = command("import tiktoken; print(tiktoken.WORD)")
    before = run_once(path)
    if change == "installed":
        write({f"{packages}/extra-1.dist-info/METADATA": ""})
    write({f"{packages}/{'tiktoken' if change == 'edited' else 'extra'}.py": "WORD = 'new'"})
    after = run_once(path)
    assert (before.output, after.output) == ("old\n", "new\n")
    assert COLD_START not in before.state | after.state


@slow
def test_a_spawned_child_of_a_warm_command_returns_the_scripts_own_class():
    source = """
        import mcp, multiprocessing

        class Answer: ...

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(type(pool.apply_async(Answer).get(60)) is Answer)
    """
    run = run_once(command(source))
    assert (run.output, run.state.get(COLD_START)) == ("True\n", None)


@slow
@pytest.mark.parametrize(
    ("words", "settings", "reason"),
    [
        ([sys.executable, "-O", "app.py"], "", "given an option"),
        ([sys.executable, "pack"], "", "not a file of source"),
        (["other/bin/python", "app.py"], "", "not the Python that dover is installed in"),
        (SCRIPT, "PYTHONOPTIMIZE=1", "its own PYTHONOPTIMIZE"),
    ],
)
def test_a_command_that_needs_another_interpreter_starts_from_cold(words, settings, reason):
    venv.create("other", symlinks=True)
    write({"pack/__main__.py": "print(True)", "settings": settings})
    source = f"import sys; print(not __debug__ or sys.prefix != {sys.prefix!r})"
    run = run_once(command(source, words, env_file="settings"))
    assert run.output == "True\n"
    assert reason in run.state[COLD_START]


DESK = desk.DESK + "\nprint(app(os.environ['DOVER_TASK']))\n"


def test_a_warm_command_is_served_stubbed_and_learnt_from(server):
    server.script = desk.model
    source = DESK + "import sys, threading; print('openai.resources.moderations' in sys.modules)\n"
    path = command(source + "import openai.resources.moderations", tools={"refund": {"stub": "ok"}})
    recording = run_once(path)
    calls = len(server.calls)
    again = replay(path, recording)
    assert (again.output, len(server.calls)) == ("Done: ok\nTrue\n", calls)
    forked = replay(path, recording, Fork(step=1, text="Refund 40"))
    assert [step.arguments for step in forked.steps if step.kind == "tool"] == [{"amount": 40}]
    assert executions() == []
    assert not any(COLD_START in run.state for run in (recording, again, forked))


@slow
def test_a_conflict_after_a_live_call_is_noted_and_nothing_runs_twice(server):
    server.script = desk.model
    runner = runner_for(command(DESK + "os.environ['OPENAI_API_VERSION'] = '2031'"))
    first, second = (runner.record(runner.scenario.cases[0]) for _ in range(2))
    assert executions() == ["refund"] * 2
    assert ["may differ from a cold start" in note.text for note in first.notes] == [True]
    assert not second.notes
    assert "sets OPENAI_API_VERSION" in second.state[COLD_START]


@slow
def test_a_conflict_among_served_calls_starts_the_replay_again(server):
    server.script = desk.model
    path = command(DESK + "os.environ['OPENAI_API_VERSION'] = '2031'")
    recording = record(path)
    again = replay(path, recording)
    assert (story(again), again.notes) == (story(recording), [])
    assert "sets OPENAI_API_VERSION" in again.state[COLD_START]


@slow
def test_a_recording_in_the_project_never_starts_twice():
    run_once(command("import openai"))
    run = record(command("ran('start'); os.environ['OPENAI_LOG'] = 'info'; import openai"))
    assert (run.exit_code, executions()) == (0, ["start"])


@slow
def test_a_warm_command_that_hangs_is_killed_with_its_children(tmp_path_factory):
    pids = tmp_path_factory.mktemp("outside") / "pids"
    source = f"""
        import json, signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "99"], start_new_session=True)
        open({str(pids)!r}, "w").write(json.dumps([os.getpid(), child.pid]))
        signal.pause()
    """
    assert "did not end in 2 s" in run_once(command(source, timeout=2)).error
    assert not any(map(psutil.pid_exists, json.loads(pids.read_text())))


@slow
def test_repeated_replays_say_why_they_started_from_cold(cli):
    path = command("print(1)", [sys.executable, "-O", "app.py"])
    cli("record", path)
    said = re.sub(r"\s+", " ", cli("replay", "last", "--repeat", 2).stdout)
    assert "from cold. Python is given an option" in said
