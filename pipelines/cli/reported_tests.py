"""``glm`` and ``glm-regions`` as commands: they say what they found, and write a report."""

import sys
from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import NodeFunction, signature_of
from morphosphere.pipelines.cli.start_up import defer_unused_modules
from morphosphere.pipelines.cli.subcommands import add_option, node_parser, run_node
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.reports.glm.report import glm_report

_FOLDER = "report"
_MOST_LISTED = 10


def run_test(node: NodeFunction, words: Sequence[str]) -> int:
    """The report goes into a folder of its own among the results."""
    parser = node_parser(node)
    options = [field for field in signature_of(glm_report).inputs if not field.positional]
    for field in options:
        add_option(parser, field)
    parser.add_argument("--no-report", action="store_true", help="Write only the maps and tables.")
    arguments = vars(parser.parse_args(words))
    wording = {
        field.name: arguments.pop(field.name) for field in options if field.name in arguments
    }
    out_dir, is_reported = arguments["out_dir"], not arguments.pop("no_report")
    defer_unused_modules()
    from morphosphere.interfaces.execution import execute

    found = execute(node, **arguments)
    _withdraw(out_dir / _FOLDER)
    print(*_lines(found.model), f"Maps and tables: {out_dir}", sep="\n", flush=True)
    if is_reported:
        try:
            where = {"out_dir": out_dir / _FOLDER, "overwrite": arguments["overwrite"]}
            execute(glm_report, results=out_dir, **where, **wording)
            print(f"Report: {out_dir / _FOLDER / 'index.html'}")
        except InputError as error:
            print(
                f"morphosphere: the test is complete, but has no report: {error}", file=sys.stderr
            )
    return 0


def command(_: Parser, words: Sequence[str]) -> int:
    """``glm-report``, whose parser comes from its signature."""
    return run_node(glm_report, words)


def _withdraw(folder: Path) -> None:
    """An earlier report would pass for that of the new results. Edited files stay."""
    from morphosphere.interfaces.engine.records import RECORD_NAME, output_files, record_in
    from morphosphere.io.files import has_digest

    record = record_in(folder / RECORD_NAME)
    if record and record["Node"] == signature_of(glm_report).command:
        for name, digest in output_files(record).items():
            if has_digest(path := folder / Path(name).name, digest):
                path.unlink()
        (folder / RECORD_NAME).unlink()


def _lines(path: Path) -> list[str]:
    from morphosphere.io.files import read_json
    from morphosphere.studies.glm.summaries import finding_lines

    model = read_json(path)
    left_out = [f"Left out: {who} {why}" for who, why in model["LeftOut"].items()]
    if left_out[_MOST_LISTED + 1 :]:
        left_out[_MOST_LISTED:] = [f"{len(left_out) - _MOST_LISTED} more are in {path.name}."]
    lines = [*left_out, f"The model has {len(model['People'])} people and {model['Scans']} scans."]
    lines += [f"  {name}: {text}" for name, text in model["Variables"].items()]
    if model["Statistic"] == "t":
        lines.append(f"A positive t means that {model['PositiveMeans']}.")
    lines += model["Notes"]
    lines += [f"Check the coverage: {text}" for text in [model["CoverageWarning"]] if text]
    return lines + finding_lines(model)
