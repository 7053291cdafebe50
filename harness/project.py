"""Where the user's project is."""

import stat
from itertools import takewhile
from pathlib import Path

CONFIG_NAMES = ("harness.yaml", "harness.yml")
_MARKERS = (*CONFIG_NAMES, ".git", "pyproject.toml", "package.json")


def project_root(folder: Path) -> Path:
    """The nearest folder, from this one upwards, that looks like a project's top. Failing that, this one."""
    folder = folder.resolve()
    # Anyone can leave a file in a shared folder such as /tmp, so the search stops below it.
    own_parents = takewhile(lambda parent: not parent.stat().st_mode & stat.S_ISVTX, folder.parents)
    return next((top for top in (folder, *own_parents) if any((top / name).exists() for name in _MARKERS)), folder)
