"""An evaluator that is a Python function, called here or served from a child process."""

import contextlib
import faulthandler
import gc
import io
import json
import os
import pkgutil
import reprlib
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from refmap.exceptions import InputError
from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.adapters.in_place import edited_in_place
from refmap.oracle.adapters.stage import call_stage
from refmap.oracle.harness.answers import Failure, Read, Reader
from refmap.oracle.harness.arrays import packed
from refmap.oracle.harness.child import Child
from refmap.oracle.harness.watch import watched

Function: TypeAlias = Callable[..., Any]  # of two COCO documents, or of a stage's arguments

OVERWROTE = "refmap-overwrote"
IMPORT_TIMEOUT = 120  # seconds; a cold import of torch is slow
SERVER = (
    "import sys; sys.path[:] = sys.argv[3:];"
    " from refmap.oracle.harness.function import serve; serve(*sys.argv[1:3])"
)


class OutOfTime(BaseException):
    """Interrupts a function that hangs. It is no ``Exception``, so handlers let it through."""


def declared(function: object) -> dict[str, list[str]]:
    """Read from a function's attributes the features that it lacks and the options it takes."""
    features = getattr(function, "unsupported", ())
    return {
        "unsupported": [features] if isinstance(features, str) else list(map(str, features)),
        "options": list(getattr(function, "refmap_options", ())),
    }


def call(function: Function, request: bytes) -> Any:
    """Call a function on a fresh copy of a request, and return what a command would print.

    If the function overwrote its arguments, the answer is wrapped in a mapping that says so.
    """
    asked, changes = json.loads(request), list[str]()
    try:
        if "stage" in asked:
            given = call_stage(watched(function, changes), asked)
        else:
            scene = asked.pop("truth"), asked.pop("detections")
            calls = asked.pop("calls", 1)
            if before := asked.pop("before", None):
                function(*before, **asked)
                scene = edited_in_place(before[0], before[1], *scene)
            for _ in range(calls):
                given = watched(function, changes)(*scene, **asked)
    except (Exception, SystemExit) as error:
        return {"error": _error_text(error)}
    try:
        return {OVERWROTE: changes[0], "answer": _as_json(given)} if changes else _as_json(given)
    except Exception as error:  # such as a tensor that cannot be fetched from its device
        return {"malformed": f"its answer cannot be read ({type(error).__name__}: {error})"}


def _as_json(given: Any) -> Any:
    """Convert a function's answer, with any arrays, tensors or fractions, to plain JSON data.

    Anything else becomes its ``repr``.
    """
    if isinstance(given, np.ndarray) and given.ndim > 2:
        return packed(given)
    if hasattr(given, "tolist"):
        given = given.tolist()
    if given is None or isinstance(given, str | int | float):
        return given
    if isinstance(given, Mapping):
        return {str(_as_json(key)): _as_json(value) for key, value in given.items()}
    if isinstance(given, list | tuple | set | frozenset):
        return [_as_json(item) for item in given]
    return float(given) if isinstance(given, Real) else reprlib.repr(given)


def call_here(
    function: Function, request: bytes, timeout: float, read: Reader[Read]
) -> Read | Failure:
    """Call a function in this process, within a time limit and with its prints discarded."""
    try:
        with contextlib.redirect_stdout(io.StringIO()), _time_limit(timeout):
            given = call(function, request)
    except OutOfTime:
        return Failure("hang", f"it gave no answer in {timeout:g} s")
    return read(given)


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise ``OutOfTime`` in the block after so many seconds, if a timer can be set here."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    has_timer = hasattr(signal, "setitimer")  # Windows has none
    if not has_timer or not on_main_thread or signal.getitimer(signal.ITIMER_REAL)[0]:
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


def _error_text(error: BaseException) -> str:
    """Format an exception as its type and message, followed by the last frames of its traceback."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    return f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames[-3:]))}".strip()


def start_server(way: str, target: str, declares: dict[str, list[str]]) -> Child:
    """Start a Python process that imports the user's evaluator and then answers requests.

    ``way`` is ``"function"`` or ``"cocoeval"``, and ``target`` names what to import. ``declares``
    is updated with the features that it lacks. A failed import raises an input error.
    """
    child = Child([sys.executable, "-c", SERVER, way, target, *map(str, sys.path)])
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
        declares.update(greeting)
        on_failure.pop_all()
    return child


def serve(way: str, target: str) -> None:
    """Serve an evaluator in a child process: greet, then answer each line as a command would."""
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
        function = _import_evaluator(way, target)
        reply(declared(function))
    except (Exception, SystemExit) as error:
        remedy = f"MODULE, without .py, is looked for in {Path.cwd()} and the installed packages"
        reply({"error": f"{type(error).__name__}: {error} ({remedy})"})
        return
    # A scene is thousands of small dicts, which would set off a collection again and again.
    gc.freeze()
    gc.set_threshold(100_000)
    for request in requests:
        reply(call(function, request))


def _import_evaluator(way: str, target: str) -> Any:
    """Import the function ``MODULE:NAME``, or wrap a drop-in's module as a function."""
    function = DropIn(target) if way == "cocoeval" else pkgutil.resolve_name(target)
    if not callable(function):
        raise TypeError(f"it is of type {type(function).__name__}, not a function")
    return function
