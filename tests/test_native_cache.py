"""The cache of compiled code: in a safe place, never stale, filled once, and announced only when it is being filled."""

import io
import json
import os
import pwd
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import numba
import pytest
from filelock import FileLock
from helpers import ROOT
from llvmlite import binding

from async_rl.training.interrupts import Interrupts
from networks import jit, native_cache
from networks.native_cache import cache_folder, compiling, quietly

ANNOUNCEMENT = "Compiling the fast paths ...\n"
KERNEL = """
from networks.jit import njit
from cached_helper import offset

@njit("int64(int64)", nogil=True, cache=True, fastmath={"reassoc", "contract", "nsz"})
def add(x):
    return x + offset()
"""
HELPER = """
from networks.jit import njit
from cached_constants import OFFSET

@njit(inline="always")
def offset():
    return OFFSET
"""
REPORT = "from cached_kernel import add; print([add(1), len(add.stats.cache_misses)], flush=True)"


def write(name, text):
    Path(name).write_text(text)
    os.utime(name, (0, 0))  # so that only the contents can tell of a change


@pytest.fixture(autouse=True)
def machine(in_a_folder_of_its_own, tmp_path, monkeypatch):
    """A home and a sticky temporary folder of the test's own, and three modules that make one compiled function."""
    for name, mode in {"home": 0o700, "tmp": 0o1777}.items():
        Path(name).mkdir()
        Path(name).chmod(mode)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(native_cache, "_SYSTEM_TEMPORARY", ())
    monkeypatch.setattr(native_cache, "_announced", set())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    write("cached_kernel.py", KERNEL)
    write("cached_helper.py", HELPER)
    write("cached_constants.py", "OFFSET = 1")
    yield
    for name in ("cached_kernel", "cached_helper", "cached_constants"):
        sys.modules.pop(name, None)
    native_cache._kind.cache_clear()
    native_cache._folder_of_this_process.cache_clear()


def start():
    """Imports the kernel afresh. Returns its answer, and how often it was compiled."""
    for name in ("cached_kernel", "cached_helper", "cached_constants"):
        sys.modules.pop(name, None)
    native_cache._announced.clear()
    add = __import__("cached_kernel").add
    return [add(1), len(add.stats.cache_misses)]


def python(script, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "-c", script], env=environment, text=True, **pipes | options)


def entry():
    (file,) = (each for each in (cache_folder() / "numba").glob("cached_kernel.*") if each.suffix != ".lock")
    return file


def is_in(name):
    return cache_folder().is_relative_to(Path(name).resolve())


def give_away(path, monkeypatch):
    """Makes a path look like another user's, which only root could make it."""
    lstat, target = Path.lstat, Path(path).absolute()

    def pretend(self):
        status = lstat(self)
        return os.stat_result((*status[:4], os.geteuid() + 1, *status[5:])) if self == target else status

    monkeypatch.setattr(Path, "lstat", pretend)


def test_only_a_start_that_compiles_says_so(capsys):
    assert (start(), capsys.readouterr()) == ([2, 1], ("", ANNOUNCEMENT))
    assert (start(), capsys.readouterr()) == ([2, 0], ("", ""))


def test_a_slow_start_does_not_claim_to_compile(capsys):
    with Interrupts().loading(patience=0):
        time.sleep(0.2)
    assert capsys.readouterr() == ("", "")


def test_a_compilation_is_announced_once_and_can_be_silenced(capsys):
    with quietly(), quietly(False), compiling("one"):
        pass
    for _ in range(2):
        with quietly(False), compiling("another"):
            pass
    assert capsys.readouterr().err == "Compiling another ...\n"


@pytest.mark.parametrize("missing", [True, False])
def test_a_closed_stderr_is_harmless(missing, capsys, monkeypatch):
    closed = io.StringIO()
    closed.close()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None if missing else closed)
        with compiling("something"):
            pass
    assert capsys.readouterr().out == ""


def test_processes_that_start_together_compile_once_and_say_so_once_though_a_holder_of_the_lock_is_killed():
    start()
    lock = f"{entry()}.lock"
    entry().unlink()
    hold = f"import filelock; lock = filelock.FileLock({lock!r}); lock.acquire(); print(flush=True); input()"
    # Each says when it has found the cache empty, so that the two surely overlap.
    script = f"""
import filelock
acquire = filelock.FileLock.acquire
filelock.FileLock.acquire = lambda *args, **options: print(flush=True) or acquire(*args, **options)
{REPORT}
input()
"""
    with ExitStack() as stack:
        stderr = stack.enter_context(Path("stderr").open("a"))
        holder = stack.enter_context(python(hold))
        stack.callback(holder.kill)
        holder.stdout.readline()
        pair = [stack.enter_context(python(script, stderr=stderr)) for _ in range(2)]
        for each in pair:
            stack.callback(each.kill)
        assert [each.stdout.readline() for each in pair] == ["\n", "\n"]
        holder.kill()
        assert sorted(json.loads(each.stdout.readline()) for each in pair) == [[2, 0], [2, 1]]
    assert Path("stderr").read_text() == ANNOUNCEMENT


def test_a_holder_of_the_lock_that_hangs_is_not_awaited_for_ever(monkeypatch):
    start()
    monkeypatch.setattr(jit, "_PATIENCE", 0)
    with FileLock(f"{entry()}.lock"):
        entry().unlink()
        assert start() == [2, 1]


def test_a_change_in_any_file_that_is_compiled_in_is_seen():
    start()
    write("cached_constants.py", "OFFSET = 2")
    assert start() == [3, 1]
    write("cached_helper.py", HELPER.replace("return ", "return -"))
    assert start() == [-1, 1]


def test_the_sparse_kernels_depend_on_the_modules_that_they_import(monkeypatch):
    from networks.compiled.sparse_kernels import forward

    monkeypatch.setattr(jit, "_IMPORTED", time.time())
    read_bytes, hashes = Path.read_bytes, set()
    for changed in (None, "lanes.py", "base.py"):
        monkeypatch.setattr(
            Path, "read_bytes", lambda file, name=changed: read_bytes(file) + b"#" * (file.name == name)
        )
        hashes.add(jit._hash_sources(forward.py_func))
    assert len(hashes) == 3


def test_code_that_was_loaded_before_an_edit_is_not_cached_as_the_new_code():
    __import__("cached_helper")
    write("cached_constants.py", "OFFSET = 2")
    os.utime("cached_constants.py", (time.time(), time.time()))
    assert __import__("cached_kernel").add(1) == 2
    os.utime("cached_constants.py", (0, 0))
    assert start() == [3, 1]


def test_each_kind_of_cpu_and_each_version_has_a_folder_of_its_own(monkeypatch):
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(binding, "get_host_cpu_name", lambda: "another"),
        lambda: monkeypatch.setattr(binding, "get_host_cpu_features", lambda: binding.FeatureMap(other=True)),
        lambda: monkeypatch.setenv("NUMBA_CPU_NAME", "another"),
        lambda: monkeypatch.setenv("NUMBA_CPU_FEATURES", "+another"),
        lambda: monkeypatch.setattr(sys, "version", "another"),
        lambda: monkeypatch.setattr(native_cache, "version", lambda name: name if name == "numba" else version(name)),
        lambda: monkeypatch.setattr(native_cache, "version", lambda name: name if name != "numpy" else version(name)),
    ]
    folders = set()
    for change in changes:
        change()
        native_cache._kind.cache_clear()
        folders.add(cache_folder())
    assert len(folders) == len(changes)


def test_code_without_bounds_checks_is_not_loaded_for_one_who_asks_for_them(monkeypatch):
    start()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert start() == [2, 1]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda code: code[:-9], lambda code: code.replace(b"ELF", b"ORC")])
def test_a_damaged_file_costs_one_compilation(damage):
    start()
    entry().write_bytes(damage(entry().read_bytes()).replace(b"cached_kernel", b"cached_kennel", 1))
    assert [start(), start()] == [[2, 1], [2, 0]]


def test_a_full_disk_costs_a_compilation_and_leaves_no_part_of_a_file():
    with python(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); {REPORT}") as process:
        assert process.communicate() == ("[2, 1]\n", ANNOUNCEMENT)
    assert {each.suffix for each in (cache_folder() / "numba").iterdir()} <= {".lock"}


def test_old_versions_do_not_pile_up(monkeypatch):
    old_kind, other_kind = (cache_folder().with_name(name) for name in ("old", "other"))
    for folder in (old_kind, other_kind, cache_folder() / "numba"):
        folder.mkdir()
    os.utime(old_kind, (0, 0))
    for number in range(10):
        write(cache_folder() / "numba" / f"old-{number}", "")
    native_cache._drop_unused.cache_clear()
    monkeypatch.setattr(jit, "_FILES_KEPT", 4)
    assert [start(), start()] == [[2, 1], [2, 0]]
    assert len(list(entry().parent.iterdir())) <= 5
    assert (old_kind.exists(), other_kind.exists()) == (False, True)


def test_the_install_the_environment_and_the_cache_of_the_users_own_functions_are_left_alone():
    write("users_own.py", "import numba\n@numba.njit(cache=True)\ndef own(): pass")

    def state():
        users = {"__name__": "users_own"}
        exec(compile(Path("users_own.py").read_text(), Path("users_own.py").absolute(), "exec"), users)
        return dict(os.environ), dict(vars(numba.config)), users["own"].stats.cache_path

    before = state()
    start()
    assert state() == before
    assert [*Path().rglob("*.nb?")] == []


def test_a_function_without_a_signature_is_cached_for_each_type():
    write("cached_constants.py", "from networks.jit import njit\n@njit(cache=True)\ndef double(x): return 2 * x")
    for compilations in (2, 0):
        sys.modules.pop("cached_constants", None)
        double = __import__("cached_constants").double
        assert (double(1), double(0.25), len(double.stats.cache_misses)) == (2, 0.5, compilations)


def test_the_users_cache_directory_is_preferred_and_private_whatever_the_umask(tmp_path, monkeypatch):
    umask = os.umask(0)
    try:
        assert is_in("home/.cache/async-rl")
    finally:
        os.umask(umask)
    assert {each.stat().st_mode & 0o777 for each in Path("home").rglob("*")} == {0o700}
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert is_in("home/.cache/async-rl")
    Path("link").symlink_to("scratch")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "link"))
    assert is_in("scratch/async-rl")


@pytest.mark.parametrize("home", ["unwritable", "unknown"])
def test_without_a_home_it_still_compiles_only_once(home, monkeypatch):
    if home == "unwritable":
        Path("home/.cache").touch()  # unlike a mode, this stops root too
    else:
        monkeypatch.delenv("HOME")
        monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert [start(), start()] == [[2, 1], [2, 0]]
    assert is_in("tmp")


@pytest.mark.parametrize("level", range(5))
@pytest.mark.parametrize("fault", [0o770, 0o707, "owner"])
def test_a_folder_that_another_user_could_write_or_swap_is_passed_over(level, fault, monkeypatch):
    step = [cache_folder(), *cache_folder().parents][level]
    if fault == "owner":
        give_away(step, monkeypatch)
    else:
        step.chmod(fault)
    assert is_in("tmp")


def test_code_in_an_unsafe_folder_is_not_loaded():
    start()
    cache_folder().chmod(0o1777)
    assert start() == [2, 1]


@pytest.mark.parametrize("planted", ["folder", "link"])
def test_a_name_that_another_user_has_taken_in_the_temporary_folder_is_passed_over(planted, monkeypatch):
    Path("home/.cache").touch()
    taken = Path(f"tmp/async-rl-{os.geteuid()}")
    taken.mkdir() if planted == "folder" else taken.symlink_to(Path("home").absolute())
    give_away(taken, monkeypatch)
    assert is_in("tmp")
    assert not is_in(taken)
    assert cache_folder() == cache_folder()


def test_the_folder_of_last_resort_is_cleaned_up_and_needs_no_numba():
    Path("home/.cache").touch()
    Path(f"tmp/async-rl-{os.geteuid()}").touch()
    script = """
import sys
from networks import native_cache
native_cache._SYSTEM_TEMPORARY = ()
(native_cache.cache_folder() / "code").touch()
assert not {"numba", "torch"} & set(sys.modules)
print(native_cache.cache_folder())
"""
    with python(script) as process:
        folder = Path(process.communicate()[0].strip())
    assert (process.returncode, folder.parent, folder.exists()) == (0, Path("tmp").resolve(), False)


def test_with_no_safe_place_at_all_functions_still_run():
    Path("home/.cache").touch()
    Path("tmp").chmod(0o777)
    with pytest.raises(OSError, match="XDG_CACHE_HOME"):
        cache_folder()
    assert start() == [2, 1]
