"""The ``refmap`` command. Each subcommand is the ``command`` of the module of its name."""

import importlib
import io
import signal
import sys
from typing import Any

import click

from refmap.kernel.dataset import InputError
from refmap.report.terminal import tell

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
BAD_INPUT, INTERRUPTED = 2, 130


class Commands(click.Group):
    """Imports only the command that is run, and turns bad input into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"refmap.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            tell(f"error: {error}")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            tell("interrupted")
            ctx.exit(INTERRUPTED)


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
    refmap(prog_name="refmap")
