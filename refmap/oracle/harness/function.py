"""An evaluator that is a Python function, called here or served from a child process."""

import contextlib
import faulthandler
import io
import json
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from refmap.exceptions import InputError
from refmap.oracle.harness.answers import Answer, Declined, Failure, read_answer
from refmap.oracle.harness.child import Child

Function: TypeAlias = Callable[[dict[str, Any], list[dict[str, Any]]], Any]

IMPORT_TIMEOUT = 120  # seconds; a cold import of torch is slow
SERVER = (
    "import sys; sys.path[:] = sys.argv[2:];"
    " from refmap.oracle.harness.function import serve; serve(sys.argv[1])"
)


class OutOfTime(BaseException):
    """Not an ``Exception``, so that the evaluator's own handlers let it through."""


def declared(function: object) -> list[str]:
    """The features in a function's ``unsupported`` attribute."""
    features = getattr(function, "unsupported", ())
    return [features] if isinstance(features, str) else list(map(str, features))


def call(function: Function, request: bytes) -> Answer:
    """Call it on its own copy of the scene, which it may change."""
    scene = json.loads(request)
    try:
        return read_answer(function(scene["truth"], scene["detections"]))
    except (Exception, SystemExit) as error:
        return Failure("crash", _account(error))


def call_here(function: Function, timeout: float, request: bytes) -> Answer:
    """Call it in this process, with its prints discarded."""
    try:
        with contextlib.redirect_stdout(io.StringIO()), _time_limit(timeout):
            return call(function, request)
    except OutOfTime:
        return Failure("hang", f"it gave no answer in {timeout:g} s")


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Only the main thread gets signals, and a timer that is running is someone else's."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if sys.platform == "win32" or not on_main_thread or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def interrupt(*_: object) -> None:
        raise OutOfTime

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _account(error: BaseException) -> str:
    """The exception on the first line, and then where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    return f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames[-3:]))}".strip()


def start_server(target: str, unsupported: set[str]) -> Child:
    """A child that has imported ``MODULE:NAME``. What that declares is added to ``unsupported``."""
    child = Child([sys.executable, "-c", SERVER, target, *map(str, sys.path)])
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(child.stop)
        deadline = time.monotonic() + IMPORT_TIMEOUT
        try:
            greeting = json.loads(child.read_line(deadline))
        except TimeoutError:
            greeting = {"error": f"the import did not end in {IMPORT_TIMEOUT} s"}
        except EOFError:
            greeting = {"error": child.ending()}
        if "error" in greeting:
            raise InputError(f"{target} cannot be imported: {greeting['error']}")
        unsupported.update(greeting["unsupported"])
        on_failure.pop_all()
    return child


def serve(target: str) -> None:
    """The child's side: greet, then answer each line as a command would."""
    # The channel moves to new descriptors, so that not even C code can print to it or read it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    faulthandler.enable()
    sys.argv[1:] = []
    sys.path.insert(0, str(Path.cwd()))

    def reply(content: object) -> None:
        print(json.dumps(content), file=replies, flush=True)

    try:
        function = pkgutil.resolve_name(target)
        if not callable(function):
            raise TypeError(f"it is of type {type(function).__name__}, not a function")
        reply({"unsupported": declared(function)})
    except (Exception, SystemExit) as error:
        remedy = f"MODULE, without .py, is looked for in {Path.cwd()} and the installed packages"
        reply({"error": f"{type(error).__name__}: {error} ({remedy})"})
        return
    for request in requests:
        reply(_as_json(call(function, request)))


def _as_json(answer: Answer) -> object:
    if isinstance(answer, Declined):
        return {"unsupported": answer.features}
    if isinstance(answer, Failure):
        return {"malformed" if answer.kind == "malformed" else "error": answer.detail}
    return answer
