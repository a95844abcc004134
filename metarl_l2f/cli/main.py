"""The entry point of every command. A user's mistake ends in a message, not a traceback."""

import importlib
import io
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from types import FrameType

from metarl_l2f.common.errors import UserError, report, suggestion

COMMANDS = {
    "train-rl": "meta-train a policy, then evaluate it",
    "eval-rl": "evaluate a run after each adaptation step",
    "render": "film a run before and after each adaptation step",
    "tune": "search for an RL method's settings on validation tasks",
    "export": "write an adapted policy as ONNX",
    "train-supervised": "meta-train a few-shot regressor or classifier, then evaluate it",
    "eval-supervised": "evaluate such a run after each adaptation step",
    "predict": "adapt it to a few labelled pictures, and name new ones",
    "extract-features": "save a pretrained backbone's features of an image set, for LEO",
    "track": "follow a target through a video, or score a tracker on OTB",
    "diagnose": "conflict, attenuation and loss landscape of any run",
    "compare": "tables and figures over several runs",
    "study": "run and report a named set of RL runs, such as a paper's table",
    "check-rlbench": "name what this machine lacks for env=rlbench_fs10",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, handled as Ctrl-C is."""


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every console has γ or ×
    previous_handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        with _printed_log():
            return _dispatch(command, rest)
    except UserError as error:
        return _fail(f"Error: {error}", error, 1)
    except MemoryError as error:
        return _fail("Error: out of memory. Lower train.tasks, or the size of each.", error, 1)
    except OSError as error:
        place = f" {error.filename}" if error.filename else " a file"
        cause = error.strerror or error
        return _fail(f"Error: cannot use{place}: {cause}. Check the path and the disk.", error, 1)
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        return _fail("Stopped.", stop, 128 + number)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _dispatch(command: str, arguments: list[str]) -> int:
    if command in ("-h", "--help"):
        lines = [f"  {name:18}{purpose}" for name, purpose in COMMANDS.items()]
        print("usage: metarl-l2f COMMAND [key=value ...]", "", *lines, "", sep="\n")
        print("`metarl-l2f COMMAND --help` lists a command's keys.")
        return 0
    if command == "--version":
        print(metadata.version("metarl-l2f"))
        return 0
    if command not in COMMANDS:
        raise UserError(f"There is no command '{command}'. {suggestion(command, COMMANDS)}")
    return importlib.import_module(f"metarl_l2f.cli.{command.replace('-', '_')}").main(arguments)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print(record.getMessage(), flush=True)
        else:
            print(f"Warning: {record.getMessage()}", file=sys.stderr, flush=True)


@contextmanager
def _printed_log() -> Iterator[None]:
    """A command prints what the package logs. From Python only its warnings show."""
    log, printer = logging.getLogger("metarl_l2f"), _Printer()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    try:
        yield
    finally:
        log.removeHandler(printer)
        log.setLevel(level)


def _fail(message: str, error: BaseException, status: int) -> int:
    report(message, error)
    return status


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated
