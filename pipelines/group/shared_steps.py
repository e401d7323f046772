"""Steps that depend on a cohort and not on its model are computed by one model for all.

A model that has published such a step leaves a note: the step's record, and where its files lie.
Nothing in a note is trusted until those files are found with their checksums.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import (
    RECORD_NAME,
    NodeCall,
    NodeRecord,
    damaged_files,
    manifest_of,
    output_files,
    record_in,
)
from morphosphere.interfaces.engine.sharing import lending, link_or_copy, work_digest
from morphosphere.interfaces.engine.staging import taking_turns
from morphosphere.io.files import read_json, write_json
from morphosphere.pipelines.store.publishing import Job

_SHARED = ("shape-align", "shape-modes", "shape-vectors", "shape-volumes", "odf-register")
_VERSION = 1


@contextmanager
def sharing_steps(job: Job, work_dir: Path) -> Iterator[None]:
    """Around a model's run. Another that needs a step which this one is computing waits for it."""
    out_dir = job.unit.out_dir

    def lend(call: NodeCall, folder: Path) -> NodeRecord | None:
        if call["Node"] not in _SHARED:
            return None
        if (key := work_digest(call)[:32]) in computing:  # A second try of our own.
            return None
        if record := _fetch(out_dir, key, folder):
            return record
        with ExitStack() as turn:
            turn.enter_context(taking_turns(out_dir / "prov" / f".shared-{key}"))
            if not (record := _fetch(out_dir, key, folder)):
                turns.push(turn.pop_all())
                computing.add(key)
        return record

    computing: set[str] = set()
    with ExitStack() as turns, lending(lend):
        yield
        _leave_notes(job, work_dir)


def _note_name(key: str) -> str:
    return f".shared-{key}.json"


def _fetch(out_dir: Path, key: str, folder: Path) -> NodeRecord | None:
    for path in sorted(out_dir.glob(f"prov/model-*/{_note_name(key)}")):
        with suppress(InputError, OSError, LookupError, TypeError, AttributeError):
            note = read_json(path, _VERSION)
            record = cast(NodeRecord, note["Record"])
            for output, file in record["Outputs"].items():
                source = out_dir / note["Places"][output]
                for name, made in zip(
                    manifest_of(file, source.name), manifest_of(file), strict=True
                ):
                    link_or_copy(source.parent / name, folder / Path(made).name)
            # They are checked only now, since their own model may replace them at any time.
            if not damaged_files(folder, output_files(record)):
                return record
        for file_path in list(folder.iterdir()):
            file_path.unlink()
    return None


def _leave_notes(job: Job, work_dir: Path) -> None:
    notes = []
    for step in (step for step in job.graph.steps.values() if step.command in _SHARED):
        if not (record := record_in(work_dir / step.name / RECORD_NAME)):
            return  # Nothing was computed, so the notes stand.
        own = (product for product in job.products if product.output.step == step.name)
        places = {product.output.name: product.path.as_posix() for product in own}
        if places.keys() >= record["Outputs"].keys():
            note = {"FormatVersion": _VERSION, "Record": record | {"Inputs": {}}, "Places": places}
            path = job.unit.prov_dir / _note_name(work_digest(record)[:32])
            notes.append(write_json(path, note))
    for path in set(job.unit.prov_dir.glob(_note_name("*"))) - set(notes):
        path.unlink(missing_ok=True)
