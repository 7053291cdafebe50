"""Real provider traffic, which lives beside the checkout and never in it."""

import gzip
import json
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def shared_file(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return path


@cache
def recordings(api):
    with gzip.open(shared_file(f"recordings/{api}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
