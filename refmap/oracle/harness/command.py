"""An evaluator in another process: one line of JSON goes in, and one comes out."""

import json
import time
from collections.abc import Callable
from typing import Any

from refmap.oracle.harness.answers import Failure, Read, Reader
from refmap.oracle.harness.child import LONGEST_LINE, Child

MOST_STRAY_LINES = 1000
SHOWN = 200  # characters of a line that a message quotes


class Command:
    """Keeps one child alive between scenes, and starts another when that one is lost."""

    def __init__(self, start: Callable[[], Child]) -> None:
        self._start = start
        self._child: Child | None = None
        self._was_asked = False

    def running(self) -> Child:
        """Return the child, started if there is none."""
        if self._child is None:
            self._child = self._start()
        return self._child

    def stop(self, *, gently: bool = False) -> None:
        """End the child, if there is one."""
        child, self._child, self._was_asked = self._child, None, False
        if child is not None:
            child.stop(gently=gently)

    def ask(
        self,
        request: bytes,
        timeout: float,
        read: Reader[Read],
        meanwhile: Callable[[], object] | None = None,
    ) -> Read | Failure:
        """Send one request, do ``meanwhile`` while the child works, and read its answer.

        A child whose next line might not be its next answer is stopped.
        """
        child = self.running()
        if self._was_asked and (late := child.unread()):
            self.stop()
            return _stray(late, "after its answer to the scene before this one")
        child.send(request)
        self._was_asked = True
        if meanwhile is not None:
            time.sleep(0)  # lets the thread that writes the request go first
            meanwhile()
        answer, in_step = _await_answer(child, timeout, read)
        if not in_step:
            self.stop()
        return answer


def _await_answer(child: Child, timeout: float, read: Reader[Read]) -> tuple[Read | Failure, bool]:
    """Read a child's answer, and say whether its next line will still be its next answer."""
    deadline = time.monotonic() + timeout
    strays: list[bytes] = []
    # Reading on past stray lines keeps a child that only greets us when it starts.
    while len(strays) < MOST_STRAY_LINES:
        try:
            line = child.read_line(deadline)
        except EOFError:
            return Failure("crash", _how_it_ended(child)), False
        except TimeoutError:
            if strays:
                break
            return _hang(child, timeout), False
        answer = _parse_line(line, read)
        if answer is None:
            strays.append(line[:SHOWN])
            if len(line) >= LONGEST_LINE:
                break
        elif extra := child.unread():
            return _stray(extra, "after what was taken for its answer"), False
        elif strays:
            return _stray(strays[0], "before its answer"), True
        else:
            return answer, not (isinstance(answer, Failure) and answer.kind == "malformed")
    return _stray(strays[0], "and no answer"), False


def _parse_line(line: bytes, read: Reader[Read]) -> Read | Failure | None:
    """Read a line of the child's output as an answer, or return ``None`` if it is stray text.

    A line that starts like a JSON object and is none gives a failure.
    """
    try:
        # Unlike msgspec, the standard library reads a bare NaN, which Python programs print.
        given: Any = json.loads(line)
    except (ValueError, RecursionError) as error:
        if line.lstrip().startswith(b"{"):
            return Failure("malformed", f"{_quoted(line)} is not one line of JSON ({error})")
        return None
    return read(given)


def _how_it_ended(child: Child) -> str:
    """In words, how a child ended without an answer, with its last errors."""
    how, newline, errors = child.ending().partition("\n")
    remedy = "; keep answering until standard input ends" if how.endswith("status 0") else ""
    return how + remedy + newline + errors


def _hang(child: Child, timeout: float) -> Failure:
    """Return the failure of a child that gave no answer in time, quoting any unfinished line."""
    waited = f"it gave no answer in {timeout:g} s"
    if unfinished := child.unread():
        return Failure("hang", f"{waited}; it printed {_quoted(unfinished)} with no newline")
    return Failure("hang", waited)


def _stray(output: bytes, when: str) -> Failure:
    """Return the failure of a child that printed something other than its answer."""
    remedy = "print everything but the answer to standard error"
    return Failure("stray-output", f"it printed {_quoted(output)} {when}; {remedy}")


def _quoted(output: bytes) -> str:
    """Return the start of a child's output, as text that is safe to show in a message."""
    return repr(output[:SHOWN].decode(errors="replace"))
