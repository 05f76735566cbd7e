"""Turns Ctrl-C and SIGTERM into a request to stop, so that the launcher can choose its moment."""

import signal
import threading
from typing import Any, Self


class Interrupts:
    def __init__(self) -> None:
        self.requested = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            self._previous = {each: signal.signal(each, self._request) for each in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for each, handler in self._previous.items():
            signal.signal(each, handler)

    def _request(self, *_: object) -> None:
        self.requested = True
