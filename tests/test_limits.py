"""Absurd sizes and cramped machines get a clear answer, and the caller's interpreter is left as it was."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import PATIENCE, ROOT, program, rows, toy, train

import async_rl
from async_rl import BadInput, machine
from async_rl.cli import run_command
from async_rl.sweeps import sweep
from async_rl.sweeps.plan import make_plan
from benchmarks.limits import CASES, write_files


@pytest.mark.parametrize(("command", "blamed"), CASES.items(), ids=list(CASES.values()))
def test_an_absurd_size_is_refused_by_its_name(command, blamed, capsys):
    write_files(Path(), megabytes=1)
    assert run_command(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert blamed in line
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": "3000000", "job/memory.stat": "anon 1000000\nfile 9"}),
        (
            "4:memory:/job",
            {"memory/job/memory.limit_in_bytes": "3000000", "memory/job/memory.stat": "total_rss 1000000"},
        ),
    ],
)
def test_the_memory_check_sees_a_containers_limit(line, files, monkeypatch):
    for name, text in {"own": line, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(machine, "_CGROUPS", Path())
    assert machine.free_memory() == 2_000_000
    with pytest.raises(BadInput, match=r"replay_size: .* are free"):
        train("pong", algorithm="dqn", replay_size=100_000)


@pytest.mark.parametrize(("free", "together"), [(300e6, 1), (600e6, 2)])
def test_a_sweep_packs_only_the_replay_buffers_that_fit(free, together, monkeypatch):
    monkeypatch.setattr(sweep, "free_memory", lambda: free)
    monkeypatch.setattr(sweep, "LocalAttempt", lambda *_: None)
    trials, said = make_plan("dqn/fast", ["seed=1,2", "replay_size=1e5"], None, [2]).trials, []
    scheduler = sweep.Scheduler(trials, [2], False, said.append)
    for _ in trials:
        scheduler._start_one_that_fits()
    assert len(said) == together


def test_too_few_open_files_are_named():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 20, limits[1]))
    try:
        with pytest.raises(BadInput, match="ulimit -n"):
            train(toy("Matching"), backend="process", num_learners=10)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_long_temporary_folder_works():
    (folder := Path("t" * 100).resolve()).mkdir()
    arguments = ("breakout", f"env={toy('Matching')}", "num_learners=1", "total_steps=200", "run_dir=run")
    with program(*arguments, env=os.environ | {"TMPDIR": str(folder)}) as process:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert rows()


def test_later_learners_see_the_environment_as_it_is_then(monkeypatch):
    Path("paid.py").write_text(f"""
import os
from async_rl import plugins
class Paid(plugins.load({toy("Matching")!r})):
    def play(self, action):
        return float(os.environ["PAY"])
""")
    for pay in ("1", "2"):
        monkeypatch.setenv("PAY", pay)
        before = dict(os.environ)
        assert train("paid.py:Paid", backend="process", total_steps=200, run_dir=pay)["score"] == 10 * int(pay)
        assert dict(os.environ) == before


def test_the_users_own_fork_server_is_not_ours():
    train(toy("Matching"), backend="process", total_steps=1)
    process = multiprocessing.get_context("forkserver").Process(target=time.sleep, args=(PATIENCE,))
    process.start()
    process.terminate()
    process.join()
    assert process.exitcode == -signal.SIGTERM


def test_nothing_slow_is_imported_before_ctrl_c_can_be_caught():
    script = "import sys, async_rl.main; print({'numpy', 'torch', 'typer', 'yaml'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).stdout == b"set()\n"


def test_eval_into_a_closed_pipe_is_quiet(matching_run):
    with program("eval", matching_run, "--episodes", 1) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("command", "cause"), [("export run --out .", "is a folder"), ("plot run --out x.pgf", "would need LaTeX")]
)
def test_an_output_that_cannot_be_written_gets_one_line(command, cause, matching_run, capsys):
    shutil.copytree(matching_run, "run")
    assert run_command(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_that_is_cut_short_is_an_error_and_no_file(name, capsys, monkeypatch):
    def limit_file_size():  # for ffmpeg alone, since shared memory counts as a file too
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, preexec_fn=limit_file_size))
    status = run_command(["watch", "pong", "--video", name, "--max-steps", "30"])
    assert (status, list(Path().iterdir())) == (1, [])
    assert f"cannot write {name}" in capsys.readouterr().err


def test_standard_output_may_be_any_object_that_takes_text():
    written = []
    with redirect_stdout(SimpleNamespace(write=written.append, flush=lambda: None)):
        async_rl.train(env=toy("Matching"), backend="thread", total_steps=1)
    assert "Finished" in "".join(written)
