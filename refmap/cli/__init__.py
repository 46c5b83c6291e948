"""The ``refmap`` command. Each subcommand is the ``command`` of the module of its name."""

import contextlib
import importlib
import io
import signal
import sys
from typing import Any

import click

from refmap.exceptions import InputError
from refmap.report.terminal.console import tell

COMMANDS = (
    "demo",
    "evaluate",
    "protocols",
    "compare",
    "audit",
    "firmness",
    "check",
    "vectors",
    "explain",
    "errors",
    "plot",
    "report",
)
BAD_INPUT, INTERRUPTED, READER_LEFT = 2, 130, 141


class Commands(click.Group):
    """Imports only the command that is run, and turns bad input into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"refmap.cli.commands.{cmd_name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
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

    Exit status: 0 done or agrees, 1 diverges or not reproduced, 2 bad input or usage.
    """


def main() -> None:
    """The console script."""
    # A kill or a closed terminal unwinds as Ctrl-C does, and so removes partial files and children.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with contextlib.closing(sys.stdout):  # a full disk may show only as the last bytes go out
            refmap(prog_name="refmap")
    except BrokenPipeError:
        sys.exit(READER_LEFT)
    except OSError as error:
        tell(f"error: {error}; check that there is room for the output")
        sys.exit(BAD_INPUT)
