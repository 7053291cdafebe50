"""Puts reports on disk."""

import os
from pathlib import Path

from mockmodel.errors import UserError


def check_writable(path: Path) -> None:
    """Fails before a run, rather than after it has spent time or money. Missing folders are made."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise UserError(f"cannot write {path}: it is a folder")
        if not path.exists():
            path.touch()
            path.unlink()
        elif not os.access(path, os.W_OK):
            raise UserError(f"cannot write {path}: Permission denied")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def write_report(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
