"""numba's `njit`, with a cache of our own.

numba's cache needs a writable install or home, trusts whatever it finds there, watches only the function's own file,
and lets every process compile at once. None of that can be set for some functions alone.
"""

import ast
import hashlib
import json
import os
import pickle
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import config, serialize, typeinfer
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from networks.native_cache import cache_folder, compiling

_ROOT = Path(__file__).parents[1]
_IMPORTED = time.time()
_FILES_KEPT = 400  # about ten versions of every function, so that several checkouts can share a cache
_PATIENCE = 60  # seconds for one function; the lock's holder may have been suspended
_SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "USING_SVML", "DEBUG_NRT")


def njit(signature: Any = None, **options: Any) -> Any:
    if not options.pop("cache", False) or config.DISABLE_JIT:
        return numba.njit(signature, **options)

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = _Cache(dispatcher)
        dispatcher.compile = dispatcher._cache.compile_once
        if signature is not None and signature is not function:
            with typeinfer.register_dispatcher(dispatcher):  # so that it can call itself
                for each in signature if isinstance(signature, list) else [signature]:
                    dispatcher.compile(each)
            dispatcher.disable_compile()
        return dispatcher

    return decorate(signature) if hasattr(signature, "__code__") else decorate


class _Cache:
    """What a dispatcher asks of its cache. A file holds a checksum and one signature's code, and is named by a hash of
    all that went into that code."""

    cache_path = None

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._compile = dispatcher, dispatcher.compile
        self._sources = _hash_sources(dispatcher.py_func)
        self._compilations: list[tuple[ExitStack, Path | None]] = []  # a stack, as one signature may call another

    def compile_once(self, signature: Any) -> Any:
        # numba's lock comes first, as it does when this is called for another function, or two threads could deadlock.
        with global_compiler_lock, ExitStack() as held:
            self._compilations.append((held, self._file(signature)))
            held.callback(self._compilations.pop)
            return self._compile(signature)

    def load_overload(self, _signature: Any, context: Any) -> Any:
        """The cached code. Without it, takes the lock for the compilation that follows."""
        held, file = self._compilations[-1]
        context.refresh()
        if file and (result := _load(file, context)):
            return result
        held.enter_context(compiling("the fast paths"))
        if not file:
            return None
        with suppress(OSError, NotImplementedError):  # without a lock, the worst is to compile twice
            held.enter_context(FileLock(f"{file}.lock", timeout=_PATIENCE))
        return _load(file, context)

    def save_overload(self, _signature: Any, result: Any) -> None:
        _, file = self._compilations[-1]
        if file and not result.lifted and not result.library.has_dynamic_globals:  # those hold this process's addresses
            with suppress(OSError):
                _drop_least_used(file.parent)
            with suppress(OSError):
                _save(file, result)

    def flush(self) -> None:
        """For `recompile()`, after which globals may differ from what the source says."""
        self._sources = None

    def _file(self, signature: Any) -> Path | None:
        if self._sources is None:
            return None
        dispatcher, function = self._dispatcher, self._dispatcher.py_func
        closure = [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        facts = [
            [self._sources, function.__code__.co_firstlineno, closure, signature],
            [dispatcher.targetoptions, dispatcher.locals, dispatcher.targetctx.codegen().magic_tuple()],
            [getattr(config, name, None) for name in _SETTINGS],
        ]
        text = json.dumps(facts, default=lambda each: sorted(each) if isinstance(each, set) else repr(each))
        try:
            folder = cache_folder() / "numba"
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError:
            return None
        return folder / f"{function.__module__}.{function.__name__}-{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _load(file: Path, context: Any) -> Any:
    try:
        checksum, _, code = file.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != hashlib.sha256(code).hexdigest().encode():  # damaged machine code would load, and then crash
        return None
    with suppress(OSError):
        os.utime(file)
    return CompileResult._rebuild(context, *pickle.loads(code))


def _save(file: Path, result: Any) -> None:
    code = serialize.dumps(result._reduce())
    draft = file.with_name(f"{uuid.uuid4().hex}.draft")  # readers take no lock, so they must not see a part
    try:
        draft.write_bytes(hashlib.sha256(code).hexdigest().encode() + b"\n" + code)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _drop_least_used(folder: Path) -> None:
    for file in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime, reverse=True)[_FILES_KEPT:]:
        file.unlink()


def _hash_sources(function: Callable[..., Any]) -> str | None:
    """Covers the function's file and our files that it imports, at any remove: it may inline from all of them.

    None if one is missing, or was edited while this process ran, so that it may not be what the process has loaded.
    """
    file, package = Path(function.__code__.co_filename), function.__globals__.get("__package__") or ""
    found, waiting = {}, [(file, package)]
    try:
        while waiting:
            file, package = waiting.pop()
            if file not in found:
                found[file] = file.read_bytes()
                if _IMPORTED < file.stat().st_mtime <= time.time():
                    return None
                waiting += _imported_by(file, package, found[file])
    except OSError:
        return None
    return hashlib.sha256(repr(list(found.values())).encode()).hexdigest()


@cache
def _imported_by(file: Path, package: str, source: bytes) -> list[tuple[Path, str]]:
    """Files, each with its package. Of libraries there are none: their versions are in the folder's name."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    root = file.absolute().parents[len(package.split(".")) if package else 0]
    roots = {"networks": _ROOT, "learners": _ROOT, package.partition(".")[0]: root}
    files = []
    for name in names:
        top = name.partition(".")[0]
        path = roots.get(top, root).joinpath(*name.split("."))
        if top in roots:
            files += [(path.with_suffix(".py"), name.rpartition(".")[0]), (path / "__init__.py", name)]
        elif not package:  # a lone module, beside a lone module
            files.append((root / f"{top}.py", ""))
    return [each for each in files if each[0].is_file()]
