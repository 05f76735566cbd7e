"""Turns Ctrl-C, a hang-up or a scheduler's signal into a request to stop, so that the launcher picks its moment."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

INTERRUPTED = 130
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Interrupts:
    def __init__(self) -> None:
        self.requested = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            ours = [each for each in STOP_SIGNALS[2:] if signal.getsignal(each) is signal.SIG_DFL]  # not under nohup
            self._previous = {each: signal.signal(each, self._request) for each in (*STOP_SIGNALS[:2], *ours)}
        return self

    def __exit__(self, *_: object) -> None:
        for each, handler in self._previous.items():
            signal.signal(each, handler)

    @contextmanager
    def loading(self, patience: float = 6) -> Iterator[None]:
        """For imports, which cannot be broken off cleanly. If they drag on, a request ends the whole process."""
        loaded = threading.Event()

        def watch() -> None:
            loaded.wait(patience)
            while not loaded.wait(0.1):
                if self.requested:
                    print("Interrupted before the start, so no file has changed.", flush=True)
                    os._exit(INTERRUPTED)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            loaded.set()

    def _request(self, *_: object) -> None:
        self.requested = True
