"""`mockmodel export`"""

import argparse
import shlex
from pathlib import Path

from mockmodel.commands.model_options import add_weights, needs_extra
from mockmodel.model.weights import read_weights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gguf", type=Path, required=True, metavar="FILE", help="the file to write")
    add_weights(parser)


def run(arguments: argparse.Namespace) -> int:
    with needs_extra("export"):
        from mockmodel.model.export import export_gguf

    export_gguf(read_weights(arguments.weights), arguments.gguf)
    print(f"Serve it with: llama-server --model {shlex.quote(str(arguments.gguf))}")
    return 0
