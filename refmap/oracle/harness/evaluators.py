"""One way to ask an evaluator under test, be it a function, a drop-in, an adapter or a command."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.adapters import adapter_function, task_params
from refmap.oracle.harness.answers import Answer, Declined, Failure, Read, Reader, read_answer
from refmap.oracle.harness.child import Child
from refmap.oracle.harness.command import Command
from refmap.oracle.harness.function import OVERWROTE, Function, call_here, declared, start_server
from refmap.oracle.scenes.scene import FEATURES, Documents, Record, Scene
from refmap.protocols import COCO
from refmap.spelling import option

TIMEOUT = 10.0  # seconds for the answer to a small scene
TOLERANCE = 2e-6  # some tens of roundings in float32
LONGEST_TIMEOUT = 1e6
BOXES_PER_TIMEOUT = 2000  # each so many boxes add the timeout once more


class Evaluator:
    """An evaluator under test, which takes scenes and stays usable after any failure."""

    def __init__(
        self,
        name: str,
        runs: Function | Command,
        declares: Mapping[str, Iterable[str]],
        protocol: Protocol,
        timeout: float,
        is_function: bool,
    ) -> None:
        self._is_function = is_function
        self.name, self.protocol, self._runs, self.timeout = name, protocol, runs, timeout
        self.overwrote = ""  # what it changed in its input since this was last cleared, in words
        self.unsupported = frozenset(declares["unsupported"])  # grows as it declines scenes
        self.options = frozenset(declares["options"])  # what a request may hold beside a scene
        if unknown := self.unsupported - FEATURES:
            raise InputError(f"{name} declares {_no_such_feature(unknown)}")
        params = task_params(protocol) if "params" in self.options else {}
        self._task = {"params": params} if params else {}
        self._read = partial(read_answer, names=tuple(metrics_of(protocol)))

    def ask(
        self,
        truth: Record,
        detections: list[Record],
        calls: int = 1,
        before: Documents | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> Answer:
        """Ask the evaluator about a scene, and return its metrics, its failure or its refusal.

        A scene with a feature that it does not support is declined without asking. The time allowed
        grows with the scene. A function is called ``calls`` times on the same objects, and its last
        answer counts. With ``before``, those objects first hold that scene for one call, and are
        then edited in place.
        """
        scene = Scene(truth, detections)
        if not self.unsupported or not scene.features() & self.unsupported:
            request: Record = {"truth": truth, "detections": detections, **self._task}
            timeouts = calls * patience(scene)
            if calls > 1 and self._is_function:
                request["calls"] = calls
            if before is not None and self._is_function:
                request["before"] = before
                timeouts *= 1 + patience(Scene(*before))
            answer = self.send(request, self._read, timeouts, meanwhile)
            if not isinstance(answer, Declined):
                return answer
            if unknown := frozenset(answer.features) - FEATURES:
                return Failure("malformed", f"it declares {_no_such_feature(unknown)}")
            if scene.features().isdisjoint(answer.features):
                names = ", ".join(answer.features)
                return Failure("malformed", f"it declined for {names}, which the scene lacks")
            self.unsupported |= set(answer.features)
        return Declined(tuple(sorted(scene.features() & self.unsupported)))

    def send(
        self,
        request: Mapping[str, Any],
        read: Reader[Read],
        scale: float,
        meanwhile: Callable[[], object] | None = None,
    ) -> Read | Failure:
        """Put any request to the evaluator, and wait ``scale`` times the timeout.

        If it is a process of its own, this one does ``meanwhile`` instead of only waiting.
        """

        def unwrapped(given: Any) -> Read:
            """Note whether the function overwrote its input, and read the answer itself."""
            if self._is_function and isinstance(given, dict) and OVERWROTE in given:
                self.overwrote, given = self.overwrote or given[OVERWROTE], given["answer"]
            return read(given)

        line, seconds = msgspec.json.encode(request), self.timeout * scale
        if isinstance(self._runs, Command):
            return self._runs.ask(line, seconds, unwrapped, meanwhile)
        return call_here(self._runs, line, seconds, unwrapped)

    @property
    def is_a_process(self) -> bool:
        """Whether the evaluator runs in a process of its own."""
        return isinstance(self._runs, Command)

    def restart(self) -> bool:
        """Let the next request meet a fresh process. ``False`` if it runs in this one."""
        if isinstance(self._runs, Command):
            self._runs.stop()
        return self.is_a_process


def patience(scene: Scene) -> int:
    """Return how many timeouts an evaluator may take on a scene, which grows with its size."""
    groups = len(scene.truth["images"]) * len(scene.truth["categories"])
    return 1 + (scene.box_count() + groups // 10) // BOXES_PER_TIMEOUT


@contextmanager
def open_evaluator(
    function: Function | str | None = None,
    *,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    cocoeval: str | None = None,
    protocol: Protocol = COCO,
    timeout: float = TIMEOUT,
    unsupported: Iterable[str] = (),
) -> Iterator[Evaluator]:
    """Start a callable, a ``MODULE:NAME``, an adapter by its name, a command, or a drop-in.

    Only a callable runs in this process. On leaving, every process that was started is ended.
    """
    if sum(way is not None for way in (function, command, cocoeval)) != 1:
        raise InputError(
            f"give one evaluator: a function ({option('function')}), a command"
            f" ({option('command')}) or a drop-in for pycocotools ({option('cocoeval')})"
        )
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise InputError(f"the timeout is {timeout}; give seconds, above 0 and at most a million")
    features = [unsupported] if isinstance(unsupported, str) else list(unsupported)
    declares = declared(function)

    def evaluator(name: str, runs: Function | Command) -> Evaluator:
        with_given = declares | {"unsupported": declares["unsupported"] + features}
        return Evaluator(name, runs, with_given, protocol, timeout, command is None)

    if callable(function):
        yield evaluator(getattr(function, "__name__", type(function).__name__), function)
        return
    if command is not None:
        arguments = command_words(command)
        name, start = shlex.join(arguments), partial(_start_program, arguments)
    elif isinstance(cocoeval, str):
        name, start = cocoeval, partial(start_server, "cocoeval", cocoeval, declares)
    elif isinstance(function, str):
        target = function if ":" in function else adapter_function(function, protocol)
        name, start = function, partial(start_server, "function", target, declares)
    else:
        given = cocoeval or function
        raise InputError(f"{given!r} is not an evaluator; give a function, or a module by its name")
    child = Command(start)
    try:
        child.running()
        yield evaluator(name, child)
        child.stop(gently=True)
    finally:
        child.stop()


def command_words(command: str | Sequence[str | os.PathLike[str]]) -> list[str]:
    """Split a user's command into a program and its arguments, as a shell would.

    On Windows a backslash is part of a path, and no escape.
    """
    if isinstance(command, str) and os.name == "nt":
        command = command.replace("\\", "\\\\")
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
    """Start a user's program, or refuse with the reason why it cannot run."""
    try:
        return Child(arguments)
    except OSError as error:
        raise InputError(
            f"the program {arguments[0]!r} cannot be run ({error.strerror}); the command runs"
            " without a shell, so name a program on the PATH or give its path, such as ./evaluate"
        ) from None


def _no_such_feature(unknown: frozenset[str]) -> str:
    """Return the end of a message about a feature name that refmap does not have."""
    known = ", ".join(sorted(FEATURES))
    return f"{min(unknown)!r} unsupported, but there is no such feature; use {known}"
