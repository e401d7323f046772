"""The command `tables`: every analysis's tables, with a row for each scan."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.digests import source_digest
from morphosphere.io.files import file_digest, has_digest, json_text, read_json, write_json
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.global_files import global_files
from morphosphere.pipelines.analyses.quality import failure
from morphosphere.pipelines.analyses.sheets import TableFile, TableRow, published_cells
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.store.derivatives import Unit, locked, model_units, scan_units
from morphosphere.pipelines.store.freshness import stamped
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.tables.global_values import global_rows
from morphosphere.pipelines.tables.spool import Spool
from morphosphere.stats.people import Visit

_RECORD, _VERSION = "prov/tables/all.json", 1


def command(parser: Parser, words: list[str]) -> int:
    """The command ``tables``."""
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="Folder of derivatives.")
    out_dir = parser.parse_args(words).out_dir.absolute()
    if not scan_units(out_dir):
        raise InputError(f"{out_dir} holds no results. Run the participant level first.")
    print(*write_tables(out_dir), sep="\n")
    return 0


def has_tables(out_dir: Path) -> bool:
    """Whether they were ever written."""
    return (out_dir / _RECORD).exists()


def renew_tables(out_dir: Path) -> None:
    """After a run. A fault in the table of a scan takes nothing from what that has published."""
    try:
        print(*write_tables(out_dir), sep="\n")
    except InputError as error:
        print(f"The tables were not brought up to date: {error}")


def write_tables(out_dir: Path) -> list[str]:
    """Bring OUT_DIR/tables up to date, and return what to tell the user.

    One scan is in memory at a time. If no status has been touched, none is read.
    """
    folder, record = out_dir / "tables", out_dir / _RECORD
    with locked(record.parent):
        units = sorted(scan_units(out_dir), key=lambda unit: unit.scan)
        present = {unit.analysis for unit in units}
        modules = (
            f"morphosphere.pipelines.analyses.{a}.analysis" for a in ANALYSES if a in present
        )
        statuses = [unit.status_file for unit in units]
        feeding = {name for name in present if analysis_named(name).tabulates_models}
        models = model_units(out_dir) if feeding else []
        statuses += [u.status_file for u in models if u.status().get("Analysis") in feeding]
        code = [source_digest(module) for module in (__name__, *modules)]
        earlier: dict[str, Any] = {"Files": {}, "Notes": [], "State": None}
        with suppress(InputError, LookupError):
            earlier |= read_json(record, _VERSION)
        files: dict[str, str] = earlier["Files"]
        notes: list[str] = earlier["Notes"]
        state = stamped(code, statuses)
        is_same = state and state == earlier["State"]
        if not (is_same and all(has_digest(folder / name, sha) for name, sha in files.items())):
            files, notes = _rewrite(out_dir, units, files)
            write_json(
                record, {"FormatVersion": _VERSION, "State": state, "Files": files, "Notes": notes}
            )
    count = sum(not name.endswith(".json") for name in files)
    return [*notes, f"Tables: {count} in {folder}"]


def _rewrite(
    out_dir: Path, units: list[Unit], earlier: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Returns the checksum of each file of ours, and the notes."""
    folder = out_dir / "tables"
    scratch = folder / ".partial"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        gathering = _Gathering(out_dir, scratch, any(unit.scan.session for unit in units))
        gathering.add_all(units)
        notes, files = gathering.notes(), {}
        for name, made in gathering.files():
            path, files[name] = folder / name, file_digest(made)
            if has_digest(path, files[name]):
                continue
            if path.exists() and not has_digest(path, earlier.get(name, "")):
                notes.append(
                    f"{path} was edited, so it is left as it is. Move it away to renew it."
                )
                files[name] = earlier.get(name, files[name])
            else:
                path.parent.mkdir(exist_ok=True)
                made.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for name in earlier.keys() - files.keys():
        if ".." not in Path(name).parts and has_digest(folder / name.lstrip("/"), earlier[name]):
            (folder / name.lstrip("/")).unlink()
    return files, notes


class _Gathering:
    """The tables so far, and what the user should know about them."""

    def __init__(self, out_dir: Path, scratch: Path, has_sessions: bool) -> None:
        self._out_dir, self._scratch, self._has_sessions = out_dir, scratch, has_sessions
        self._spools: dict[TableFile, Spool] = {}
        self._absent: dict[str, list[str]] = {}
        self._doubtful: dict[str, None] = {}
        self._variants: dict[tuple[str, str], Counter[str]] = {}
        self._globals: dict[Visit, list[dict[str, str]]] = {}

    def add_all(self, units: list[Unit]) -> None:
        for name in ANALYSES:
            if own := [unit for unit in units if unit.analysis == name]:
                scans = self._complete(own)
                if tabulate := analysis_named(name).tables:
                    self._add(tabulate(self._out_dir, scans))
                for _ in scans:  # Their global values count all the same.
                    pass
        for scan, files in sorted(self._globals.items()):
            tables = (published_cells(self._out_dir, {"Files": f}, *f) for f in files)
            self._add(global_rows(scan, tables))

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each finished file with its name in tables/. It may be moved before the next is made."""
        made = self._scratch / "made"
        for table, spool in self._spools.items():
            ids = ["participant_id", "session_id"][: 1 + self._has_sessions]
            spool.write(made, ["SubjID"] if _is_enigma(table) else ids)
            yield table.name, made
            if not _is_enigma(table):
                about = {"Description": table.description}
                made.write_text(json_text(about | ({"Units": table.units} if table.units else {})))
                yield table.name.removesuffix(".tsv") + ".json", made

    def notes(self) -> list[str]:
        notes = [
            f"No {name} rows for {some_of(who)}: failed, withdrawn or unfinished."
            for name, who in self._absent.items()
        ]
        if self._doubtful:
            notes.append(f"The tables include {some_of(self._doubtful)}, which qc.html warns of.")
        for (table, column), counts in self._variants.items():
            if len(counts) > 1:
                listing = "; ".join(f"{value} for {n}" for value, n in counts.most_common())
                notes.append(
                    f"The scans differ in {column} ({listing}), which can pass for a difference "
                    f"between people. tables/{table} says which."
                )
        return notes

    def _complete(self, units: list[Unit]) -> Iterator[tuple[Visit, Status]]:
        for unit in units:
            if failure(status := unit.status()):
                self._absent.setdefault(unit.analysis, []).append(unit.scan.label)
                continue
            if analysis_named(unit.analysis).quality.warnings_of(status):
                self._doubtful[unit.scan.label] = None
            for name in global_files(status):
                self._globals.setdefault(unit.scan, []).append({name: status["Files"][name]})
            yield unit.scan, status

    def _add(self, rows: Iterable[TableRow]) -> None:
        for table, scan, columns, cells in rows:
            if (spool := self._spools.get(table)) is None:
                form = {"separator": ",", "gap": "NA"} if _is_enigma(table) else {}
                spool = self._spools[table] = Spool(self._scratch / str(len(self._spools)), **form)
            spool.add(self._ids(table, scan), columns, cells)
            for column, cell in zip(columns, cells, strict=True) if table.uniform else ():
                self._variants.setdefault((table.name, column), Counter())[cell] += 1

    def _ids(self, table: TableFile, scan: Visit) -> list[str]:
        if _is_enigma(table):
            return [scan.label]
        session = f"ses-{scan.session}" if scan.session else "n/a"
        return [f"sub-{scan.person}", session][: 1 + self._has_sessions]


def _is_enigma(table: TableFile) -> bool:
    return table.name.endswith(".csv")
