"""Splits bytes into the data of server-sent events.

SSE libraries drop lines that are not SSE. Gemini writes its errors as such lines, so they are kept here.
"""


class EventSplitter:
    def __init__(self) -> None:
        self.stray: list[bytes] = []  # lines that are neither a field nor a comment
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if not chunk:
            return []
        lines = chunk.splitlines()
        rest = None if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines and self._partial:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial = []
        if rest is not None:
            self._partial.append(rest)

        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line:
                # A gateway may wrap its keep-alive comment in a data line.
                if (data := b"\n".join(self._data).strip()) and not data.startswith(b":"):
                    events.append(data)
                self._data = []
            elif not line.startswith((b"event:", b":", b"id:", b"retry:")):
                self.stray.append(line)
        return events

    def finish(self) -> list[bytes]:
        """An event that no blank line closed, and that may be cut."""
        self._after_cr = False
        return self.feed(b"\n\n")
