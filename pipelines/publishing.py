"""Copy a finished graph's results into the output dataset, with sidecars and provenance."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphosphere.interfaces.execution import RECORD_NAME, read_record
from morphosphere.interfaces.fingerprint import code_digest, digest_of
from morphosphere.io.files import file_digest, has_digest, replacing, write_json
from morphosphere.pipelines.bep028 import Provenance, SourceNames
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.names import sidecar_of
from morphosphere.pipelines.recipes import (
    RECIPE_VERSION,
    recipe_file,
    recipe_listings,
    recipe_steps,
)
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
    """One unit's graph and products. ``facts`` go into its status as they are."""

    unit: Unit
    graph: Graph
    products: list[Product]
    sources: SourceNames
    facts: dict[str, Any] = field(default_factory=dict)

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
        from morphosphere.workflows.nipype_form import run_graph

        fingerprint, source_files, unit = self.fingerprint(), self._source_files(), self.unit
        unit.update_status(Status="unfinished", Error=None)
        run_graph(self.graph, work_dir, on_step)
        records = {step: read_record(work_dir / step / RECORD_NAME) for step in self.graph.steps}
        earlier = unit.status().get("Files", {})
        files = self._publish(work_dir, records)
        # What these settings no longer make would be left without provenance.
        outdated = [name for name in earlier if name not in files and ".." not in Path(name).parts]
        removed = [name for name in outdated if has_digest(unit.out_dir / name, earlier[name])]
        for name in removed:
            (unit.out_dir / name).unlink()
        results = {step: record["Results"] for step, record in records.items()}
        unit.update_status(
            Status="complete",
            Fingerprint=fingerprint,
            Files=files,
            SourceFiles=source_files,
            Results=results,
            **self.facts,
        )
        return len(removed)

    def _source_files(self) -> dict[str, Any]:
        """With size and time, so that a later check need not read the files that are untouched."""
        return {
            self.sources.uri(path): {
                "Path": str(path),
                "Size": path.stat().st_size,
                "Modified": path.stat().st_mtime_ns,
                "SHA-256": file_digest(path),
            }
            for path in self.graph.sources()
        }

    def _publish(self, work_dir: Path, records: Records) -> dict[str, str]:
        out_dir = self.unit.out_dir
        places = {product.output: product.path for product in self.products}
        provenance = Provenance(self.unit, self.graph, records, places, self.sources)
        recipe = self.recipe() | {"Listings": recipe_listings(self.graph, records, self.sources)}
        documents = [*provenance.write(), write_json(recipe_file(self.unit), recipe)]
        written = {path: file_digest(path) for path in documents}
        for product in self.products:
            stored = records[product.output.step]["Outputs"][product.output.name]
            target = out_dir / product.path
            copies = {target: (stored["Name"], stored["SHA-256"])}
            copies |= {target.with_name(n): (n, sha) for n, sha in stored.get("Lists", {}).items()}
            for destination, (name, digest) in copies.items():
                if not has_digest(destination, digest):
                    with replacing(destination) as temporary:
                        shutil.copyfile(work_dir / product.output.step / name, temporary)
                written[destination] = digest
            if product.sidecar is not None:
                fields = product.sidecar | provenance.sidecar_fields(product.output)
                sidecar = write_json(sidecar_of(target), fields)
                written[sidecar] = file_digest(sidecar)
        return {path.relative_to(out_dir).as_posix(): digest for path, digest in written.items()}
