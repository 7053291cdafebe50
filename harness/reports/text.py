"""Wording and layout that all reports share. Text from prompts, replies and servers stays text in them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

# Control characters but tab and newline, marks that reorder text, lone surrogates, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def single_line(text: str) -> str:
    """A newline from a server must not start a line of its own, which CI could read as a command."""
    return printable(text).replace("\n", "\\n")


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))


def formatted(value: object) -> str:
    """As indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 40]} ... {text[-35:]}"


def other_files_note(files: Sequence[Path]) -> str:
    if not files:
        return ""
    names = ", ".join(map(str, files[:3])) + (", ..." if len(files) > 3 else "")
    return f"{counted(len(files), 'other YAML file')} not run, for not being named *.scenario.yaml: {names}"
