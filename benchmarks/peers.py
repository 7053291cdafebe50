"""Installs the programs that we are measured against, into a folder of their own."""

import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".peers"


def aimock():
    if not (program := FOLDER / "node_modules/.bin/llmock").exists():  # aimock's plain server goes by this name
        subprocess.run([tool("npm"), "install", "--silent", "--prefix", FOLDER, "@copilotkit/aimock@1.44"], check=True)
    return program


def from_pypi(name):
    if not (program := FOLDER / "venv/bin" / name).exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "venv"], check=True)
        packages = ["llmock==0.2.2", "tavern==3.7.1", "pytest==9.1.1"]
        subprocess.run([FOLDER / "venv/bin/pip", "install", "--quiet", *packages], check=True)
    return program


def ours(name):
    return Path(sys.executable).with_name(name)


def tool(name):
    return shutil.which(name) or sys.exit(f"{name} is not on PATH; docs/speed.md says where to get it")
