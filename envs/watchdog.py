"""Ending a worker process whose simulator has stopped answering."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager

_timeout: float | None = None


def arm(seconds: float) -> None:
    """For this process, which its owner must be ready to lose."""
    global _timeout
    _timeout = seconds


@contextmanager
def watching() -> Iterator[None]:
    """faulthandler's timer is a C thread: it shows the stack and exits even if Python is stuck."""
    if _timeout:
        faulthandler.dump_traceback_later(_timeout, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
