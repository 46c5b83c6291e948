"""The ``refmap`` command. Each subcommand is the ``command`` of the module of its name."""

import contextlib
import importlib
import io
import os
import shlex
import signal
import sys
import time
from typing import Any

import click

from refmap.cli.tuning import one_blas_thread, tuned_process
from refmap.exceptions import InputError
from refmap.formats.output import protecting_inputs, remedy
from refmap.report.terminal.console import tell
from refmap.spelling import spelling

COMMANDS = (
    "demo",
    "evaluate",
    "protocols",
    "diagnose",
    "compare",
    "audit",
    "firmness",
    "diff",
    "check",
    "vectors",
    "explain",
    "errors",
    "plot",
    "report",
)
BAD_INPUT, INTERRUPTED, READER_LEFT = 2, 130, 141
SECONDS_TO_UNWIND = 2  # a second Ctrl-C within this time does not break off the cleaning up


class Interrupted(BaseException):
    """A signal. Click would turn a ``KeyboardInterrupt`` into status 1, which is a verdict."""


def as_flag(name: str, value: object) -> str:
    """Spell an option as it is typed on a command line."""
    flag = f"--{name.removesuffix('_protocol').replace('_', '-')}"  # from_protocol is --from
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


class Commands(click.Group):
    """Imports only the command that is run, and turns bad input into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Name the commands, in the order of the help."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import one command's module, and return its command."""
        if cmd_name not in COMMANDS:
            return None
        with one_blas_thread():
            module = importlib.import_module(f"refmap.cli.commands.{cmd_name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and turn bad input or an interruption into a message and a status."""
        try:
            with spelling(as_flag), protecting_inputs():
                return super().invoke(ctx)
        except InputError as error:
            tell(f"error: {error}")
            ctx.exit(BAD_INPUT)
        except MemoryError:
            tell("error: there is not enough memory for this input; keep fewer detections")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            tell("interrupted")
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # click would exit with 1, which here is a verdict
            ctx.exit(READER_LEFT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="refmap")
def refmap() -> None:
    """The executable specification of object-detection metrics.

    Exit status: 0 done or agrees, 1 diverges, not reproduced, inconclusive, cause found or worse,
    2 bad input or usage.
    """


def main() -> None:
    """Run the console script, turning signals and failed writes into exit statuses."""
    interruptions = _unwind_on_signals()
    _prepare_streams()
    try:
        # A full disk may show only as the last bytes go out.
        with contextlib.closing(sys.stdout), tuned_process():
            refmap(prog_name="refmap")
    except BrokenPipeError:
        sys.exit(READER_LEFT)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"error: {place}{error.strerror or error}; {remedy(error)}")
        sys.exit(BAD_INPUT)
    finally:
        if interruptions:  # whatever exception a library has made of it
            tell("interrupted")
            os._exit(INTERRUPTED)  # all is unwound, but Python would wait for busy workers


def _unwind_on_signals() -> list[float]:
    """Make Ctrl-C, a kill or a closed terminal raise, so that partial files and children go.

    The returned list gets the time of each signal that was acted on.
    """
    times: list[float] = []

    def interrupt(*_: object) -> None:
        if not times or time.monotonic() > times[-1] + SECONDS_TO_UNWIND:
            times.append(time.monotonic())
            raise Interrupted

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), interrupt)
    return times


def _prepare_streams() -> None:
    """Make standard output UTF-8, and make writing to it fail if it was closed.

    Python has ``None`` for a closed stream, and ``print`` would drop the result in silence.
    """
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")  # every write fails
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
