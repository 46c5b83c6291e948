"""A child process that is spoken to in lines. Nothing that it does can block us."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import IO, cast

LONGEST_LINE = 1 << 20  # bytes; an answer takes a few hundred
KEPT_ERRORS = 4000  # bytes of standard error, for the account of a crash
CHUNK = 1 << 16
POLL = 0.1  # seconds; a grandchild can hold the pipes open after the child has died
GRACE = 0.5  # seconds that a child gets to end by itself


class Child:
    """The program runs in a process group of its own, which :meth:`stop` kills whole."""

    def __init__(self, arguments: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._stdin, self._stdout, self._stderr = cast(tuple[IO[bytes], ...], pipes)
        os.set_blocking(self._stdin.fileno(), False)
        self._open = [self._stdout, self._stderr]
        self._unsent = self._output = self._errors = b""

    def send(self, line: bytes) -> None:
        """Queue a line. It is written while we wait, as fast as the child reads."""
        self._unsent += line + b"\n"
        self._errors = b""

    def read_line(self, deadline: float) -> bytes:
        """The next line. Raises ``TimeoutError`` at the deadline, and ``EOFError`` at the end."""
        while b"\n" not in self._output and len(self._output) < LONGEST_LINE:
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError
            ended = self._process.poll() is not None
            moved = self._exchange(0 if ended else min(left, POLL))
            if self._stdout not in self._open or (ended and not moved):
                raise EOFError
        line, _, self._output = self._output.partition(b"\n")
        return line

    def unread(self) -> bytes:
        """What it has printed so far that no :meth:`read_line` has returned."""
        self._exchange(0)
        return self._output.strip()

    def ending(self) -> str:
        """How it ended, and the last that it wrote to standard error."""
        try:
            status = self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            how = "it closed its standard output"
        else:
            how = f"it exited with status {status}"
            if status < 0:
                how = f"it was killed by signal {-status} ({signal.strsignal(-status)})"
        self._exchange(0)
        return f"{how}\n{self._errors.decode(errors='replace')}".strip()

    def stop(self, *, gently: bool = False) -> None:
        """End it and all that it started; ``gently`` first lets it see the end of its input."""
        try:
            self._stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE if gently else 0)
        finally:
            # macOS refuses to signal a group that holds only a zombie.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._stdout.close()
            self._stderr.close()

    def _exchange(self, seconds: float) -> bool:
        """Move one chunk through each pipe that is ready, and say whether any was."""
        with selectors.PollSelector() as selector:
            for pipe in self._open:
                selector.register(pipe, selectors.EVENT_READ)
            if self._unsent:
                selector.register(self._stdin, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in selector.select(seconds)]
        if self._stdin in ready:
            self._write()
        if self._stdout in ready:
            self._output += self._read(self._stdout)
        if self._stderr in ready:
            self._errors = (self._errors + self._read(self._stderr))[-KEPT_ERRORS:]
        return bool(ready)

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.write(self._unsent[:CHUNK]) or 0 :]
        except BrokenPipeError:
            self._unsent = b""

    def _read(self, pipe: IO[bytes]) -> bytes:
        chunk = pipe.read(CHUNK)
        if not chunk:
            self._open.remove(pipe)
        return chunk
