"""Runs `mockmodel serve` as a user would."""

import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO


@dataclass
class Served:
    url: str
    process: subprocess.Popen
    stderr: IO[bytes]

    def log(self):
        self.stderr.seek(0)
        return self.stderr.read().decode()


@contextmanager
def serving(*flags, env=None):
    command = [sys.executable, "-m", "mockmodel", "serve", "--port", "0", "--until-stdin-closes", *map(str, flags)]
    with (
        tempfile.TemporaryFile("a+b") as stderr,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env) as process,
    ):
        served = Served("", process, stderr)
        try:
            address = re.search(r"http://\S+", process.stdout.readline().decode())
            assert address, served.log()
            served.url = address[0]
            yield served
        finally:
            process.terminate()
