"""A child process that is spoken to in lines. Nothing that it does can block us.

Each pipe has a thread, because Windows cannot wait on several pipes at once.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from queue import SimpleQueue
from threading import Condition, Thread
from typing import IO

LONGEST_LINE = 1 << 26  # bytes
KEPT_ERRORS = 4000  # bytes of standard error, for the account of a crash
CHUNK = 1 << 16
POLL = 0.1  # seconds; a grandchild can hold the pipes open after the child has died
GRACE = 0.5  # seconds that a child gets to end by itself


class Child:
    """A running program that takes and gives lines. :meth:`stop` also kills all that it started."""

    def __init__(self, arguments: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._unsent: SimpleQueue[bytes] = SimpleQueue()
        self._output, self._errors = bytearray(), b""
        self._changed, self._closed = Condition(), False
        self._error_reader = Thread(target=self._read_errors, args=[process.stderr], daemon=True)
        self._error_reader.start()
        Thread(target=self._read_output, args=[process.stdout], daemon=True).start()
        Thread(target=self._write, args=[process.stdin], daemon=True).start()

    def send(self, line: bytes) -> None:
        """Queue a line. It is written as fast as the child reads."""
        self._errors = b""
        self._unsent.put(line + b"\n")

    def read_line(self, deadline: float) -> bytes:
        """Wait for the child's next line of output, and return it.

        It raises ``TimeoutError`` at the deadline, and ``EOFError`` if the child has ended.
        """
        searched = 0
        with self._changed:
            while (end := self._output.find(b"\n", searched)) < 0:
                end = searched = len(self._output)
                if end >= LONGEST_LINE:
                    break
                if self._closed:
                    raise EOFError
                if time.monotonic() >= deadline:
                    raise TimeoutError
                ended = self._process.poll() is not None
                if not self._changed.wait(GRACE if ended else POLL) and ended:
                    raise EOFError
            line = bytes(self._output[:end])
            del self._output[: end + 1]
            self._changed.notify_all()
        return line

    def unread(self) -> bytes:
        """Return what the child has printed so far that no :meth:`read_line` has returned."""
        with self._changed:
            return bytes(self._output.strip())

    def ending(self) -> str:
        """In words, how the child ended, and the last that it wrote to standard error."""
        try:
            status = self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            how = "it closed its standard output"
        else:
            how = f"it exited with status {status}"
            if status < 0:
                how = f"it was killed by signal {-status} ({signal.strsignal(-status)})"
            self._error_reader.join(GRACE)
        return f"{how}\n{self._errors.decode(errors='replace')}".strip()

    def stop(self, *, gently: bool = False) -> None:
        """End the child and all that it started; ``gently`` first closes its input and waits."""
        try:
            self._unsent.put(b"")
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE if gently else 0)
        finally:
            _kill_with_descendants(self._process)
            self._close_output()

    def _write(self, pipe: IO[bytes]) -> None:
        """Write each queued line to the child's input, until an empty one ends it."""
        with contextlib.suppress(OSError), pipe:
            while unsent := memoryview(self._unsent.get()):
                while unsent:
                    unsent = unsent[pipe.write(unsent) :]

    def _read_output(self, pipe: IO[bytes]) -> None:
        """Collect the child's output for :meth:`read_line`, pausing while too much is unread."""
        with pipe:
            while not self._closed and (chunk := pipe.read(CHUNK)):
                with self._changed:
                    self._output += chunk
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self._output) < LONGEST_LINE or self._closed)
        self._close_output()

    def _read_errors(self, pipe: IO[bytes]) -> None:
        """Keep the last bytes that the child writes to standard error."""
        with pipe:
            while chunk := pipe.read(CHUNK):
                self._errors = (self._errors + chunk)[-KEPT_ERRORS:]

    def _close_output(self) -> None:
        """Tell every waiting reader that no more output will come."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def _kill_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """Kill a process together with all that it started, and wait for its end."""
    # macOS refuses to signal a group that holds only a zombie.
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(tree, capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
