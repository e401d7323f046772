"""Choose between the app, a tool and a node's subcommand, and run it."""

import importlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.pipelines.cli.overview import overview
from morphosphere.pipelines.cli.start_up import defer_unused_modules, spare_housekeeping
from morphosphere.pipelines.cli.subcommands import run_node, summary
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.run.stopping import explained, is_closed_pipe

# Each tool is the function ``command`` of a module, which loads only when it is asked for.
_TOOLS = {
    "demo": (
        "simulation.demo",
        "Simulate a small cohort, and find its cortical, subcortical and ODF effects.",
    ),
    "simulate": ("simulation.command", "Write a tutorial's dataset, with planted effects."),
    "qc": ("reports.study", "Write the study's quality control page and tables."),
    "tables": ("tables.command", "Write tables of regions and global values, a row for each scan."),
    "glm-report": (
        "cli.reported_tests",
        "Write the report of a finished glm or glm-regions again.",
    ),
    "fetch-templates": ("cli.fetching", "Download fsLR and named atlases from TemplateFlow."),
    "submit": ("slurm.submission", "Submit a Slurm job for each subject, then the group level."),
    "status": ("slurm.status_command", "Say who is done, waiting, running or failed, and why."),
    "verify": (
        "reproduce.verification",
        "Check every derivative and source against the provenance.",
    ),
    "rerun": ("reproduce.rerun", "Repeat a study from its provenance, and compare the results."),
    "export-prov": ("reproduce.w3c", "Export provenance as a W3C PROV-JSON document."),
}


def run_command(words: list[str]) -> int:
    """Returns the exit status. A refusal or a failure is told in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    spare_housekeeping()
    try:
        return _dispatch(words)
    except (MorphosphereError, OSError, MemoryError) as error:
        if is_closed_pipe(error):
            raise
        print(f"morphosphere: error: {explained(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1


def _dispatch(words: list[str]) -> int:
    nodes = {name.replace("_", "-"): name for name in node_names()}
    if words and words[0] in nodes and not ("--bids-exec-spec" in words or Path(words[0]).is_dir()):
        return _run_node(nodes[words[0]], words[1:])
    # A subcommand has no need of the app's options, which take a tenth of a quick run to load.
    import difflib

    from morphosphere.pipelines.options.common import LEVELS, level_named
    from morphosphere.pipelines.options.parsing import app_parser

    if not words or words[0] in ("-h", "--help"):
        commands = {command: description for command, (_, description) in _TOOLS.items()}
        commands |= {command: summary(node_named(name)) for command, name in nodes.items()}
        app_parser(f"Each command below has its own --help.\n\n{overview(commands)}").print_help()
        return 0 if words else 2
    if "--bids-exec-spec" in words:
        from morphosphere.pipelines.cli.boutiques import descriptor_text

        print(descriptor_text())
        return 0
    command, rest = words[0], words[1:]
    is_dataset = Path(command).is_dir() and len(words) > 2 and level_named(words[2]) in LEVELS
    if command in nodes and not is_dataset:
        return _run_node(nodes[command], rest)
    if command in _TOOLS and not is_dataset:
        return _run_tool(command, rest)
    if not (command.startswith("-") or Path(command).exists() or set(words) & set(LEVELS)):
        close = difflib.get_close_matches(command, [*nodes, *_TOOLS], 1)
        hint = f"Did you mean {close[0]}?" if close else "See `morphosphere --help`."
        raise InputError(f"{command} is neither a command nor a dataset folder. {hint}")
    return run_app(words)


def run_app(words: Sequence[str]) -> int:
    """Run the participant or the group level. Returns the exit status."""
    from morphosphere.pipelines.options.parsing import parse_options

    options = parse_options(words)
    if options.level == "participant":
        defer_unused_modules()
        from morphosphere.pipelines.run.participant import run_participants

        return run_participants(options)
    from morphosphere.pipelines.group.waiting import run_group_level
    from morphosphere.pipelines.store.source_dataset import remember_dataset, require_same_dataset

    require_same_dataset(options)
    status = run_group_level(options)
    if not options.dry_run:
        remember_dataset(options)
    return status


def _run_node(name: str, words: list[str]) -> int:
    if name not in ("glm", "glm_regions"):
        return run_node(node_named(name), words)
    from morphosphere.pipelines.cli.reported_tests import run_test

    return run_test(node_named(name), words)


def _run_tool(name: str, words: list[str]) -> int:
    module, description = _TOOLS[name]
    parser = Parser(prog=f"morphosphere {name}", description=description)
    status: int = importlib.import_module(f"morphosphere.pipelines.{module}").command(parser, words)
    return status
