"""Read the app's options from its command line and from a TOML file."""

import argparse
import tomllib
from collections.abc import Sequence
from copy import deepcopy
from itertools import groupby
from pathlib import Path

from morphosphere import __version__
from morphosphere.core.errors import InputError
from morphosphere.io.files import reading
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.catalogue import DEFAULTS, OPTIONS, AppOptions, words_of
from morphosphere.pipelines.options.common import LEVELS, WORK_FOLDER, Options


def app_parser(epilog: str = "") -> Parser:
    """Its result holds only the options that were given."""
    parser = Parser(
        prog="morphosphere",
        usage="%(prog)s BIDS_DIR OUT_DIR {participant,group} [options]\n"
        "       %(prog)s COMMAND ...",
        description="The shape of the brain: from surfaces and label maps to corrected group maps.",
        epilog=epilog,
    )
    parser.add_argument("--version", action="version", version=f"morphosphere {__version__}")
    parser.add_argument(
        "--bids-exec-spec",
        action="store_true",
        default=argparse.SUPPRESS,
        help="Print this command line as a Boutiques descriptor, and exit.",
    )
    for title, options in groupby(OPTIONS.values(), lambda option: option.section):
        group = parser.add_argument_group(title)
        for option in options:
            option.add_to(group.add_argument)
    return parser


def parse_options(arguments: Sequence[str]) -> Options:
    """The command line overrules the file of --config, and that the defaults."""
    parser = app_parser()
    stated = vars(parser.parse_args(arguments))
    if config := stated.pop("config", None):
        with reading(config, "TOML", text=True):
            stated = vars(parser.parse_args([".", ".", LEVELS[0], *_as_words(config)])) | stated
    values = deepcopy(DEFAULTS) | {"work_dir": stated["out_dir"] / WORK_FOLDER} | stated
    return AppOptions(**values, stated=frozenset(stated))


def _as_words(config: Path) -> list[str]:
    """Keys are option names. Paths are relative to the file."""
    words, names = [], {OPTIONS[name].flag: name for name in DEFAULTS}
    for key, value in tomllib.loads(config.read_text("utf-8-sig")).items():
        if isinstance(value, dict):
            raise InputError(f"[{key}] is a section; put the options at the top level.")
        if (name := names.get(f"--{key.replace('_', '-')}")) is None:
            raise InputError(f"{key} is not an option. See `morphosphere --help`.")
        if isinstance(value, list) and not OPTIONS[name].many:
            raise InputError(f"{key} takes one value, not a list.")
        items = value if isinstance(value, list) else [value]
        if OPTIONS[name].kind is Path or OPTIONS[name].reads_path:
            items = [OPTIONS[name].reader(str(item), config.parent) for item in items]
        words += words_of(name, value if isinstance(value, bool) else items)
    return words
