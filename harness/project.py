from pathlib import Path

CONFIG_NAMES = ("harness.yaml", "harness.yml")
_MARKERS = (*CONFIG_NAMES, ".git", "pyproject.toml", "package.json")


def project_root(folder: Path) -> Path:
    """The nearest folder, from this one upwards, that looks like a project's top. Failing that, this one."""
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if any((top / name).exists() for name in _MARKERS)), folder)
