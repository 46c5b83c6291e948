"""One way to ask an evaluator under test, be it a function, an adapter or a command."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec

from refmap.exceptions import InputError
from refmap.oracle.adapters import adapter_function
from refmap.oracle.harness.answers import Answer, Declined, Failure
from refmap.oracle.harness.child import Child
from refmap.oracle.harness.command import Command
from refmap.oracle.harness.function import Function, call_here, declared, start_server
from refmap.oracle.scenes.scene import FEATURES, Record, Scene

TIMEOUT = 10.0  # seconds for one answer
LONGEST_TIMEOUT = 1e6


class Evaluator:
    """An evaluator that is ready for scenes. It stays so after any failure."""

    def __init__(self, name: str, send: Callable[[bytes], Answer], unsupported: set[str]) -> None:
        if unknown := unsupported - FEATURES:
            raise InputError(f"{name} declares {_no_such_feature(unknown)}")
        self.name, self._send = name, send
        self.unsupported = frozenset(unsupported)  # grows as the evaluator declines scenes

    def ask(self, truth: Record, detections: list[Record]) -> Answer:
        """Its metrics or its failure. A scene that it does not support is declined unasked."""
        features = Scene(truth, detections).features()
        if not features & self.unsupported:
            answer = self._send(msgspec.json.encode({"truth": truth, "detections": detections}))
            if not isinstance(answer, Declined):
                return answer
            if unknown := set(answer.features) - FEATURES:
                return Failure("malformed", f"it declares {_no_such_feature(unknown)}")
            if features.isdisjoint(answer.features):
                names = ", ".join(answer.features)
                return Failure("malformed", f"it declined for {names}, which the scene lacks")
            self.unsupported |= set(answer.features)
        return Declined(tuple(sorted(features & self.unsupported)))


@contextmanager
def open_evaluator(
    function: Function | str | None = None,
    *,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    timeout: float = TIMEOUT,
    unsupported: Iterable[str] = (),
) -> Iterator[Evaluator]:
    """Start a callable, a ``MODULE:NAME``, an adapter by its name, or a ``command``.

    Only a callable runs in this process. On leaving, every process that was started is ended.
    """
    if (function is None) == (command is None):
        raise InputError("give one evaluator: a function (--function) or a command (--command)")
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise InputError(f"the timeout is {timeout}; give seconds, above 0 and at most a million")
    features = {unsupported} if isinstance(unsupported, str) else set(unsupported)
    if callable(function):
        name = getattr(function, "__name__", type(function).__name__)
        send = partial(call_here, function, timeout)
        yield Evaluator(name, send, features.union(declared(function)))
        return
    if os.name != "posix":
        raise InputError("a child evaluator needs Linux, macOS or WSL; pass the function itself")
    if command is not None:
        arguments = _arguments(command)
        name, start = shlex.join(arguments), partial(_start_program, arguments)
    elif isinstance(function, str):
        target = function if ":" in function else adapter_function(function)
        name, start = function, partial(start_server, target, features)
    else:
        raise InputError(f"{function!r} is not an evaluator; give a function, or MODULE:NAME")
    child = Command(start, timeout)
    try:
        child.running()
        yield Evaluator(name, child.ask, features)
        child.stop(gently=True)
    finally:
        child.stop()


def _arguments(command: str | Sequence[str | os.PathLike[str]]) -> list[str]:
    try:
        arguments = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    except ValueError as error:
        raise InputError(
            f"the command {command!r} cannot be split ({error}); correct its quotes"
        ) from None
    if not arguments:
        raise InputError("the command is empty; give a program and its arguments")
    return arguments


def _start_program(arguments: list[str]) -> Child:
    try:
        return Child(arguments)
    except OSError as error:
        raise InputError(
            f"the program {arguments[0]!r} cannot be run ({error.strerror}); the command runs"
            " without a shell, so name a program on the PATH or give its path, such as ./evaluate"
        ) from None


def _no_such_feature(unknown: set[str]) -> str:
    known = ", ".join(sorted(FEATURES))
    return f"{min(unknown)!r} unsupported, but there is no such feature; use {known}"
