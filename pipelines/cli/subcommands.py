"""A node's subcommand, derived from its signature."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphosphere.interfaces.engine.signature import REQUIRED, Field, NodeFunction, signature_of
from morphosphere.pipelines.cli.parser import Parser


def summary(node: NodeFunction) -> str:
    return (node.__doc__ or "").partition("\n")[0]


def run_node(node: NodeFunction, words: Sequence[str]) -> int:
    """Run a node on command-line words, and print its outputs."""
    signature = signature_of(node)
    parser = Parser(prog=f"morphosphere {signature.command}", description=signature.description)
    for field in signature.inputs:
        parser.add_argument(field.name if field.positional else field.flag, **_options(field))
    parser.add_argument(
        "--out-dir", type=Path, required=True, metavar="DIR", help="Folder for the outputs."
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="Also replace files there that are not this command's results for the same input.",
    )
    arguments = vars(parser.parse_args(words))
    from morphosphere.interfaces.execution import execute

    for name, value in execute(node, **arguments)._asdict().items():
        if value is not None:
            print(f"{name}: {value:.6g}" if isinstance(value, float) else f"{name}: {value}")
    return 0


def _options(field: Field) -> dict[str, Any]:
    text = field.help.replace("%", "%%")
    if field.kind is bool:
        return {"action": "store_true", "help": text}
    if field.default not in (REQUIRED, None, ""):
        text += f" Default: {field.default}."
    options: dict[str, Any] = {"type": field.kind, "help": text, "default": argparse.SUPPRESS}
    if field.many:
        options |= {"nargs": "+", "action": "extend"}
    if field.choices:
        options["choices"] = field.choices
    if field.positional:
        return options | {"metavar": field.name.upper()}
    return options | {"required": field.default is REQUIRED}
