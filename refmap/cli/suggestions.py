"""Commands on the same files as the one that is running, ready to paste into a POSIX shell."""

import shlex
import urllib.parse

import click
from click.core import ParameterSource

from refmap.cli.options import INPUT_OPTIONS

SHARED = {"truth", "detections", *INPUT_OPTIONS, "protocol", "settings", "iou", "exact"}
LEAVE_THE_RESULT = {"output", "jobs"}


class Suggestions:
    """Writes refmap command lines that a report can suggest as next steps.

    Called with a command's name and its own options, it adds the files and options that the user
    typed for the running command.
    """

    def __init__(self, context: click.Context) -> None:
        self._context, self._root = context, context.find_root()
        self._given: dict[str, list[str]] = {}

    def __call__(self, command: str, *options: object) -> str:
        """Write a command line with the running command's files and options, and these."""
        if command not in self._given:
            self._given[command] = self._carried_over(command.split()[0])
        words = ["refmap", *command.split(), *self._given[command], *map(str, options)]
        return " ".join(map(_quoted, words))

    def _carried_over(self, command: str) -> list[str]:
        """Return the files and the options that were typed, as far as that command takes them."""
        context, group = self._context, self._root.command
        assert isinstance(group, click.Group)
        target = group.get_command(self._root, command)
        assert target is not None
        names = {parameter.name for parameter in target.params}
        names = names - LEAVE_THE_RESULT if target is context.command else names & SHARED
        arguments, options = [], []
        for parameter in context.command.params:
            name = str(parameter.name)
            if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
                value, flag = context.params[name], parameter.opts[-1]
                if isinstance(parameter, click.Argument):
                    arguments.append(f"./{value}" if str(value).startswith("-") else str(value))
                elif value is True:
                    options.append(flag)
                else:
                    options += [
                        word
                        for one in (value if parameter.multiple else [value])
                        for word in (flag, str(one))
                    ]
        return [*arguments, *options]


def _quoted(word: str) -> str:
    """Quote a word for a shell, spelling out control characters as bash and zsh read them."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + urllib.parse.quote(word, errors="backslashreplace").replace("%", "\\x") + "'"
