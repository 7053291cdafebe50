"""Drills a command, in any language."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO

import psutil

from mockmodel.testing import environment
from mockmodel.testing.control import MockUsageError
from mockmodel.testing.drill.course import conduct
from mockmodel.testing.drill.plan import Settings
from mockmodel.testing.drill.proxy import RefusingProxy
from mockmodel.testing.drill.report import Report
from mockmodel.testing.drill.verdicts import Outcome
from mockmodel.testing.process import MockProcess

OUTPUT_BYTES = 16 * 2**20  # a command that prints more is ended, as hung


def drill_command(command: Sequence[str], settings: Settings) -> Report:
    with MockProcess() as mock, RefusingProxy() as proxy:
        return conduct(_Command(command, proxy), f"{mock.url}/scope/drill", settings)


class _Command:
    contract = "It must make one chat call, print the answer to stdout, and exit 0 only if that is whole."
    shares_state = False

    def __init__(self, words: Sequence[str], proxy: RefusingProxy) -> None:
        self._words = words
        self._proxy = proxy

    def start(self, url: str) -> "_Process":
        # Unbuffered, a Python client's output survives its being ended.
        variables = {"PYTHONUNBUFFERED": "1", **os.environ, **environment.pointing_at(url, os.environ)}
        variables |= self._proxy.variables()
        return _Process(self._words, {name: value for name, value in variables.items() if value is not None})

    def why_unreached(self) -> str:
        tried = f"It tried {', '.join(sorted(self._proxy.refused))}, which was refused. " if self._proxy.refused else ""
        return f"{tried}It must take its base URL from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL."


class _Process:
    """Its output goes to files, which never fill up and which a lingering child cannot keep us waiting on."""

    def __init__(self, words: Sequence[str], env: dict[str, str]) -> None:
        with ExitStack() as files:
            self._outputs = stdout, stderr = [files.enter_context(tempfile.TemporaryFile()) for _ in range(2)]
            try:
                self._process = subprocess.Popen(
                    words, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
                )
            except OSError as error:
                raise MockUsageError(f"cannot run {words[0]!r}: {error.strerror}") from None
            self._files = files.pop_all()

    def wait(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
            return True
        return any(os.fstat(file.fileno()).st_size > OUTPUT_BYTES for file in self._outputs)

    def finish(self) -> Outcome:
        status = self._process.poll()
        self._end_with_children()
        self._process.wait()
        with self._files:
            output, complaint = map(_text, self._outputs)
        return Outcome("hung" if status is None else "failed" if status else "accepted", output, complaint)

    def _end_with_children(self) -> None:
        """The tree has the children that left the process group, and the group those whose parent has ended."""
        if self._process.returncode is None:
            root = psutil.Process(self._process.pid)
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(OUTPUT_BYTES).decode(errors="replace")
