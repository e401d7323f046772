"""A node's subcommand, derived from its signature."""

from collections.abc import Sequence
from pathlib import Path

from morphosphere.interfaces.engine.signature import REQUIRED, Field, NodeFunction, signature_of
from morphosphere.pipelines.cli.start_up import defer_unused_modules
from morphosphere.pipelines.options.arguments import Parser, argument_settings


def summary(node: NodeFunction) -> str:
    """The first line of its docstring, for the list of commands."""
    return (node.__doc__ or "").partition("\n")[0]


def add_option(parser: Parser, field: Field) -> None:
    """Add one of a node's inputs."""
    settings = argument_settings(field)
    if field.positional:
        parser.add_argument(field.name, metavar=field.name.upper(), **settings)
    else:
        parser.add_argument(field.flag, required=field.default is REQUIRED, **settings)


def node_parser(node: NodeFunction) -> Parser:
    """It gives the arguments of ``execute``."""
    signature = signature_of(node)
    parser = Parser(prog=f"morphosphere {signature.command}", description=signature.description)
    for field in signature.inputs:
        add_option(parser, field)
    parser.add_argument(
        "--out-dir", type=Path, required=True, metavar="DIR", help="Folder for the outputs."
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="Also replace files there that are not this command's results for the same input.",
    )
    return parser


def run_node(node: NodeFunction, words: Sequence[str]) -> int:
    """Run a node on command-line words, and print its outputs."""
    arguments = vars(node_parser(node).parse_args(words))
    defer_unused_modules()
    from morphosphere.interfaces.execution import execute

    for name, value in execute(node, **arguments)._asdict().items():
        if value is not None:
            print(f"{name}: {value:.6g}" if isinstance(value, float) else f"{name}: {value}")
    return 0
