"""The variables of a model that no table of the dataset has, but each scan's global values do."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.interfaces.nodes.gather_globals import gather_globals
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.global_files import depends_on, global_choices, global_files
from morphosphere.pipelines.analyses.model import Model
from morphosphere.pipelines.group.comparability import shared_choice
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.store.derivatives import scan_units
from morphosphere.pipelines.store.status import is_complete
from morphosphere.stats.covariates import Rank, Source
from morphosphere.stats.people import Visit, visits_of
from morphosphere.studies.design.global_columns import global_columns
from morphosphere.workflows.steps import Output


class GlobalVariables(NamedTuple):
    """``listing`` has each scan's tables of them, by paths from the model's folder.

    ``made`` has the analyses that give each scan's, in order, with their choices.
    """

    names: list[str]
    listing: Table
    source: Source
    made: dict[Visit, dict[str, dict[str, str]]]

    def require_alike(self, scans: Sequence[Visit], options: Options) -> None:
        """Refuse a variable that these scans got from different programs or kinds of file."""
        made = {scan.label: self.made[scan] for scan in scans if scan in self.made}
        analyses = {analysis for own in made.values() for analysis in own}
        known = {k: c for name in analyses for k, c in analysis_named(name).choices.items()}
        for name in self.names:
            keys = depends_on(name)
            # A measure of the cortex comes from the analysis that made the choices behind it.
            givers = {
                label: max(own.values(), key=lambda choices: len(choices.keys() & set(keys)))
                for label, own in made.items()
            }
            for key in (key for key in keys if key in known):
                values = {label: own[key] for label, own in givers.items() if key in own}
                choice = known[key]._replace(title=f"{known[key].title} (for {name})")
                shared_choice(choice, values, options)

    def add_to(self, model: Model[Any]) -> tuple[Output, dict[Path, Table]]:
        """The step that gathers them for the test, and the listing that it will read."""
        path = model.listing.with_name(f"{model.unit.label}_globals.tsv")
        step = model.graph.add("globals", gather_globals, table=path, names=self.names)
        return step["table"], {path: self.listing}


def global_variables(
    out_dir: Path,
    analysis: str,
    names: list[str],
    scans: Sequence[Visit],
    unprocessed: Collection[Visit],
) -> GlobalVariables:
    """Any analysis of a scan may have them; so may a person's one anatomy without a session.

    The model's own ``analysis`` goes first, since all its scans have theirs from one source.
    Scans that are ``unprocessed`` get made-up values, so that the model can be checked ahead.
    """
    people, files = {scan.person for scan in scans}, dict[Visit, list[str]]()
    made: dict[Visit, dict[str, dict[str, str]]] = {}
    units = (unit for unit in scan_units(out_dir) if unit.scan.person in people)
    for unit in sorted(units, key=lambda unit: [analysis, *ANALYSES].index(unit.analysis)):
        if is_complete(status := unit.status()) and (own := global_files(status)):
            files.setdefault(unit.scan, []).extend(own)
            made.setdefault(unit.scan, {})[unit.analysis] = global_choices(status)
    anatomies = {s: s if s in files else Visit(s.person) for s in scans if s not in unprocessed}
    rows = [(*_ids(s), name) for s, own in anatomies.items() for name in files.get(own, ())]
    made = {scan: made[own] for scan, own in anatomies.items() if own in made}
    columns = global_columns(_listing(rows, ""), out_dir, names).columns
    if not unprocessed and (lacking := [name for name in names if not any(columns[name])]):
        raise InputError(
            f"no table of the dataset has a column {lacking[0]}, and no scan has that global "
            "value. Most come from FreeSurfer's stats/aseg.stats, at the participant level. Add "
            "the column to participants.tsv, or name another, such as BrainSegVol."
        )
    made_up = np.random.default_rng(0).uniform(1, 2, (len(unprocessed), len(names)))
    for scan, values in zip(unprocessed, made_up.tolist(), strict=True):
        for cells, cell in zip(columns.values(), (*_ids(scan), *map(str, values)), strict=True):
            cells.append(cell)
    ids = columns["participant_id"]
    table = Table(columns, [f"the scans' global values line {k + 2}" for k in range(len(ids))])
    source = Source("the scans' global values", table, visits_of(table, ids), Rank.OTHER)
    return GlobalVariables(names, _listing(rows, "../../"), source, made)


def _ids(scan: Visit) -> tuple[str, str | None]:
    return f"sub-{scan.person}", f"ses-{scan.session}" if scan.session else None


def _listing(rows: list[tuple[str, str | None, str]], start: str) -> Table:
    columns: dict[str, list[str | None]] = {
        "participant_id": [row[0] for row in rows],
        "session_id": [row[1] for row in rows],
        "path": [start + row[2] for row in rows],
    }
    return Table(columns, [row[0] for row in rows])
