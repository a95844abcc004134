"""Ending a worker process whose simulator has stopped answering."""

import faulthandler
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Setting the timer starts a thread, so it is done once in this share of the limit at most.
SLACK = 0.05
STDERR = 2

_timeout: float | None = None
_set_at = -math.inf


@contextmanager
def watching(seconds: float) -> Iterator[None]:
    """From the first `beat` on, end this process if that many seconds pass without another."""
    global _timeout, _set_at
    _timeout, _set_at = seconds, -math.inf
    try:
        yield
    finally:
        _timeout = None
        faulthandler.cancel_dump_traceback_later()


def beat() -> None:
    """faulthandler's timer is a C thread: it shows the stack and exits even if Python is stuck."""
    global _set_at
    if _timeout and (now := time.monotonic()) - _set_at > SLACK * _timeout:
        faulthandler.dump_traceback_later((1 + SLACK) * _timeout, exit=True, file=STDERR)
        _set_at = now
