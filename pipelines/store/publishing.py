"""Copy a finished graph's results into the output dataset, with sidecars and provenance."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from morphosphere.core.errors import MorphosphereError
from morphosphere.interfaces.execution import RECORD_NAME, input_files, outputs_intact, read_record
from morphosphere.io.digests import code_digest, digest_of
from morphosphere.io.files import (
    file_digest,
    has_digest,
    json_text,
    replacing_all,
    write_json,
)
from morphosphere.pipelines.bids.names import sidecar_of
from morphosphere.pipelines.run.stopping import why_stopped
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import Provenance, SourceNames
from morphosphere.pipelines.store.provenance.recipes import (
    RECIPE_VERSION,
    recipe_file,
    recipe_listings,
    recipe_steps,
)
from morphosphere.pipelines.store.source_files import describe_source
from morphosphere.pipelines.store.status import Facts, SeenSource
from morphosphere.workflows.graph import Graph, Output

Records = Mapping[str, dict[str, Any]]


@dataclass(frozen=True)
class Product:
    """An output, its path in the dataset, and its sidecar if it has one."""

    output: Output
    path: Path
    sidecar: dict[str, Any] | None = None


@dataclass
class Job:
    """One unit's graph and products. ``facts`` go into its status as they are.

    So does ``request``, which stands in for the fingerprint when the sources have been dropped.
    """

    unit: Unit
    graph: Graph
    products: list[Product]
    sources: SourceNames
    facts: Facts
    request: str | None = None

    def fingerprint(self) -> str:
        return digest_of([self.graph.fingerprint(), code_digest(__name__), self.recipe()])

    def recipe(self) -> dict[str, Any]:
        """The job as plain data, from which ``rerun`` makes it again."""
        return {
            "FormatVersion": RECIPE_VERSION,
            "Steps": recipe_steps(self.graph, self.sources),
            "Products": [[*p.output, p.path.as_posix(), p.sidecar] for p in self.products],
            "Facts": self.facts,
        }

    def run(self, work_dir: Path, on_step: Callable[[str], None]) -> int:
        """Compute what changed, and publish. The status turns to "complete" last.

        Returns how many files of earlier settings were removed.
        """
        fingerprint, source_files = self.fingerprint(), self._source_files()
        self.unit.update_status(Status="unfinished", Error=None)
        try:
            records, files = self._with_one_retry(work_dir, on_step)
        except BaseException as stop:
            with suppress(OSError):
                self.unit.update_status(Error=why_stopped(stop))
            raise
        removed = self._remove_outdated(files)
        self.unit.write_status(
            Status="complete",
            Error=None,
            Fingerprint=fingerprint,
            Request=self.request,
            Files=files,
            SourceFiles=source_files,
            Results={step: record["Results"] for step, record in records.items()},
            **self.facts,
        )
        return removed

    def _with_one_retry(
        self, work_dir: Path, on_step: Callable[[str], None]
    ) -> tuple[Records, dict[str, str]]:
        """For when someone cleans the scratch space, or damages a file in it, while we work."""
        begun: list[Path] = []

        def begin(step: str) -> None:
            begun.append(work_dir / step)
            on_step(step)

        try:
            return self._compute_and_publish(work_dir, begin)
        except Exception:
            if not begun or (begun[-1].exists() and all(map(outputs_intact, begun[:-1]))):
                raise
        return self._compute_and_publish(work_dir, on_step)

    def _compute_and_publish(
        self, work_dir: Path, on_step: Callable[[str], None]
    ) -> tuple[Records, dict[str, str]]:
        from morphosphere.workflows.nipype_form import run_graph

        run_graph(self.graph, work_dir, on_step)
        records = {step: read_record(work_dir / step / RECORD_NAME) for step in self.graph.steps}
        for step in self.graph.steps.values():
            read = input_files(records[step.name]["Inputs"])
            for (_, item), file in zip(step.files(), read, strict=True):
                if isinstance(item, Output):
                    made = records[item.step]["Outputs"][item.name]
                    if made["SHA-256"] != file["SHA-256"]:
                        raise _altered(work_dir / item.step / made["Name"])
        return records, self._publish(work_dir, records)

    def _remove_outdated(self, files: Mapping[str, str]) -> int:
        """What these settings no longer make would be left without provenance."""
        status, removed = self.unit.status(), 0
        for name, digest in [*status.get("Files", {}).items(), *status.get("Publishing", [])]:
            path = self.unit.out_dir / name
            is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
            if name not in files and is_inside and has_digest(path, digest):
                path.unlink()
                removed += 1
        return removed

    def _source_files(self) -> dict[str, SeenSource]:
        return {self.sources.uri(path): describe_source(path) for path in self.graph.sources()}

    def _publish(self, work_dir: Path, records: Records) -> dict[str, str]:
        out_dir = self.unit.out_dir
        places = {product.output: product.path for product in self.products}
        provenance = Provenance(self.unit, self.graph, records, places, self.sources)
        recipe = self.recipe() | {"Listings": recipe_listings(self.graph, records, self.sources)}
        copies: dict[Path, tuple[Path, str]] = {}
        sidecars: dict[Path, str] = {}
        for product in self.products:
            stored = records[product.output.step]["Outputs"][product.output.name]
            target, folder = out_dir / product.path, work_dir / product.output.step
            copies[target] = folder / stored["Name"], stored["SHA-256"]
            for name, digest in stored.get("Lists", {}).items():
                copies[target.with_name(name)] = folder / name, digest
            if product.sidecar is not None:
                fields = product.sidecar | provenance.sidecar_fields(product.output)
                sidecars[sidecar_of(target)] = json_text(fields)
        digests = {path: digest for path, (_, digest) in copies.items()}
        digests |= {path: sha256(text.encode()).hexdigest() for path, text in sidecars.items()}
        # Told first, so that after a kill a run with other settings knows these files as ours.
        unsettled = self.unit.status().get("Publishing", [])
        self.unit.update_status(Publishing=[*unsettled, *self._by_name(digests).items()])
        due = [path for path, digest in digests.items() if not has_digest(path, digest)]
        with replacing_all(due) as temporaries:
            for target, temporary in zip(due, temporaries, strict=True):
                if target in sidecars:
                    temporary.write_bytes(sidecars[target].encode())
                else:
                    _copy(*copies[target], temporary)
        documents = [*provenance.write(), write_json(recipe_file(self.unit), recipe)]
        return self._by_name({path: file_digest(path) for path in documents} | digests)

    def _by_name(self, digests: Mapping[Path, str]) -> dict[str, str]:
        return {path.relative_to(self.unit.out_dir).as_posix(): d for path, d in digests.items()}


def _copy(source: Path, digest: str, target: Path) -> None:
    shutil.copyfile(source, target)
    if not has_digest(source, digest):
        raise _altered(source)


def _altered(path: Path) -> MorphosphereError:
    return MorphosphereError(f"{path} changed after it was written. Run the same command again.")
