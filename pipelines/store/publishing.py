"""Copy a finished graph's results into the output dataset, with sidecars and provenance."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

from morphosphere import __version__
from morphosphere.core.errors import MorphosphereError
from morphosphere.interfaces.engine.records import (
    RECORD_NAME,
    Manifest,
    NodeRecord,
    outputs_intact,
    read_record,
    with_listed,
)
from morphosphere.interfaces.engine.revisions import revision_of
from morphosphere.io.digests import digest_of, own_code_digest
from morphosphere.io.files import (
    file_digest,
    has_digest,
    json_text,
    read_json,
    replacing_all,
    write_json,
)
from morphosphere.pipelines.bids.names import sidecar_of
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import LINKS, Provenance, SourceNames
from morphosphere.pipelines.store.provenance.recipes import (
    RECIPE_VERSION,
    Recipe,
    read_recipe,
    recipe_file,
    recipe_listings,
    recipe_steps,
)
from morphosphere.pipelines.store.source_files import describe_source
from morphosphere.pipelines.store.status import Facts, Status
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

Records = Mapping[str, NodeRecord]


@dataclass(frozen=True)
class ProductFile:
    """An output, its path in the dataset, and its sidecar if it has one.

    A minimal scan keeps it if it is ``essential``, as it does tables, figures and tested maps.
    """

    output: Output
    path: Path
    sidecar: dict[str, Any] | None = None
    essential: bool = False


@dataclass
class Job:
    """One unit's graph and products. ``facts`` go into its status as they are.

    So does ``request``, which stands in for the job when the sources have been dropped.
    """

    unit: Unit
    graph: Graph
    products: list[ProductFile]
    sources: SourceNames
    facts: Facts
    request: str | None = None

    def revisions(self) -> dict[str, int]:
        """Of the results of each of its nodes."""
        return {s.command: revision_of(s.command).number for s in self.graph.steps.values()}

    def code(self) -> str:
        """A digest of our code behind its nodes."""
        modules = {step.node.__module__ for step in self.graph.steps.values()}
        return digest_of(sorted(map(own_code_digest, modules)))

    def recipe(self) -> Recipe:
        """The job as plain data, from which ``rerun`` makes it again."""
        return {
            "FormatVersion": RECIPE_VERSION,
            "Steps": recipe_steps(self.graph, self.sources),
            "Products": [(*p.output, p.path.as_posix(), p.sidecar) for p in self.products],
            "Facts": self.facts,
        }

    def run(self, work_dir: Path, on_step: Callable[[str], None]) -> int:
        """Compute what changed, and publish. The status turns to "complete" last.

        Returns how many files of earlier settings were removed.
        """
        known = self._known()
        self.unit.update_status(Status="unfinished", Error=None)
        records, files = self._with_one_retry(work_dir, on_step)
        removed = self._remove_outdated(files)
        results = {step: record["Results"] for step, record in records.items()}
        known |= {"Release": __version__, "Code": self.code(), "Results": results, "Files": files}
        self.unit.write_status(**known)
        return removed

    def describe_again(self) -> None:
        """Give today's sidecars, facts and revisions to results whose numbers stand."""
        listings, written = read_recipe(self.unit)["Listings"], []
        for product in self.products:
            if product.sidecar is not None:
                stored = read_json(path := sidecar_of(self.unit.out_dir / product.path))
                written.append(write_json(path, product.sidecar | {k: stored[k] for k in LINKS}))
        written.append(write_json(recipe_file(self.unit), self.recipe() | {"Listings": listings}))
        files = self.unit.status()["Files"] | self._by_name({p: file_digest(p) for p in written})
        self.unit.update_status(**self._known() | {"Files": files, "Stale": None})

    def _known(self) -> Status:
        """The part of its complete status that needs no computing."""
        sources = {self.sources.uri(path): describe_source(path) for path in self.graph.sources()}
        return {
            "Status": "complete",
            "Error": None,
            "Revisions": self.revisions(),
            "Request": self.request,
            "SourceFiles": sources,
            **cast(Status, self.facts),
        }

    def _with_one_retry(
        self, work_dir: Path, on_step: Callable[[str], None]
    ) -> tuple[Records, Manifest]:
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
    ) -> tuple[Records, Manifest]:
        from morphosphere.workflows.nipype_form import run_graph

        run_graph(self.graph.steps, work_dir, on_step)
        records = {step: read_record(work_dir / step / RECORD_NAME) for step in self.graph.steps}
        for step in self.graph.steps.values():
            for _, item, file in step.read_in(records[step.name]):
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

    def _publish(self, work_dir: Path, records: Records) -> Manifest:
        out_dir = self.unit.out_dir
        places = {product.output: product.path for product in self.products}
        provenance = Provenance(self.unit, self.graph, records, places, self.sources)
        recipe = self.recipe() | {"Listings": recipe_listings(self.graph, records, self.sources)}
        copies: dict[Path, tuple[Path, str]] = {}
        sidecars: dict[Path, str] = {}
        for product in self.products:
            stored = records[product.output.step]["Outputs"][product.output.name]
            target, folder = out_dir / product.path, work_dir / product.output.step
            made = with_listed(folder / stored["Name"], stored).items()
            copies.update(zip(with_listed(target, stored), made, strict=True))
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

    def _by_name(self, digests: Mapping[Path, str]) -> Manifest:
        return {path.relative_to(self.unit.out_dir).as_posix(): d for path, d in digests.items()}


def _copy(source: Path, digest: str, target: Path) -> None:
    shutil.copyfile(source, target)
    if not has_digest(source, digest):
        raise _altered(source)


def _altered(path: Path) -> MorphosphereError:
    return MorphosphereError(f"{path} changed after it was written. Run the same command again.")
