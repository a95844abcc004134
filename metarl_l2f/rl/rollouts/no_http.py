"""Dask preloads this in its scheduler and workers, whose HTTP servers no setting turns off."""

from typing import Any

LOOPBACK = "127.0.0.1"
BRIEF_ADDRESS = f"{LOOPBACK}:0"
"""Where a server listens in the moment before it is stopped."""


def dask_setup(server: Any) -> None:
    server.http_server.stop()
