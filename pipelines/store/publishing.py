"""Copy a finished graph's results into the output dataset, with sidecars and provenance."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple, cast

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
from morphosphere.interfaces.engine.sharing import link_or_copy
from morphosphere.io.digests import digest_of, own_code_digest
from morphosphere.io.files import (
    has_digest,
    json_text,
    read_json,
    replacing_all,
)
from morphosphere.io.packs import pack_content, read_bytes
from morphosphere.pipelines.bids.names import sidecar_of
from morphosphere.pipelines.options.common import OutputLevel
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.packing import is_pack, packs_for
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


class _Made(NamedTuple):
    """A node's output in the work folder."""

    path: Path
    digest: str


_Contents = dict[Path, bytes | _Made]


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
    level: OutputLevel = "full"

    def revisions(self) -> dict[str, int]:
        """Of the results of each of its nodes."""
        return {s.command: revision_of(s.command).number for s in self.graph.steps.values()}

    def code(self) -> str:
        """A digest of our code behind its nodes."""
        modules = {step.node.__module__ for step in self.graph.steps.values()}
        return digest_of(sorted(map(own_code_digest, modules)))

    def recipe(self) -> Recipe:
        """The job as plain data, from which ``rerun`` makes it again."""
        recipe: Recipe = {
            "FormatVersion": RECIPE_VERSION,
            "Steps": recipe_steps(self.graph, self.sources),
            "Products": [(*p.output, p.path.as_posix(), p.sidecar) for p in self.products],
            "Facts": self.facts,
        }
        return recipe if self.level == "full" else recipe | {"Level": self.level}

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
        files, out_dir = self.unit.status()["Files"], self.unit.out_dir
        others = [out_dir / name for name in files if not is_pack(name)]
        packs = packs_for(self.unit, others) if self.level == "minimal" else {}
        contents: _Contents = {path: read_bytes(path) for own in packs.values() for path in own}
        for product in self.products:
            if product.sidecar is not None:
                stored = read_json(path := sidecar_of(out_dir / product.path))
                contents[path] = _json(product.sidecar | {k: stored[k] for k in LINKS})
        listings = read_recipe(self.unit)["Listings"]
        contents[recipe_file(self.unit)] = _json(self.recipe() | {"Listings": listings})
        on_disk, digests = _laid_out(contents, packs)
        _write(on_disk, digests)
        files |= self._by_name(digests)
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
            **(Status() if self.level == "full" else Status(Level=self.level)),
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
            if name in files or not (is_inside and path.is_file()):
                continue
            if is_pack(name) or has_digest(path, digest):
                path.unlink()
                removed += not is_pack(name)
        return removed

    def _publish(self, work_dir: Path, records: Records) -> Manifest:
        out_dir = self.unit.out_dir
        places = {product.output: product.path for product in self.products}
        provenance = Provenance(self.unit, self.graph, records, places, self.sources)
        recipe = self.recipe() | {"Listings": recipe_listings(self.graph, records, self.sources)}
        contents: _Contents = {path: _json(value) for path, value in provenance.documents().items()}
        contents[recipe_file(self.unit)] = _json(recipe)
        sidecars: _Contents = {}
        for product in self.products:
            stored = records[product.output.step]["Outputs"][product.output.name]
            target, folder = out_dir / product.path, work_dir / product.output.step
            made = starmap(_Made, with_listed(folder / stored["Name"], stored).items())
            contents.update(zip(with_listed(target, stored), made, strict=True))
            if product.sidecar is not None:
                fields = product.sidecar | provenance.sidecar_fields(product.output)
                sidecars[sidecar_of(target)] = _json(fields)
        contents |= sidecars
        packs = packs_for(self.unit, contents) if self.level == "minimal" else {}
        on_disk, digests = _laid_out(contents, packs)
        # Told first, so that after a kill a run with other settings knows these files as ours.
        unsettled = self.unit.status().get("Publishing", [])
        self.unit.update_status(Publishing=[*unsettled, *self._by_name(digests).items()])
        _write(on_disk, digests)
        return self._by_name(digests)

    def _by_name(self, digests: Mapping[Path, str]) -> Manifest:
        return {path.relative_to(self.unit.out_dir).as_posix(): d for path, d in digests.items()}


def _json(value: object) -> bytes:
    return json_text(value).encode()


def _laid_out(
    contents: _Contents, packs: Mapping[Path, list[Path]]
) -> tuple[_Contents, dict[Path, str]]:
    """The files to put on disk, and the checksums of those and of the files packed in them."""
    on_disk = dict(contents)
    for pack, paths in packs.items():
        members = {path.relative_to(pack.parent).as_posix(): on_disk.pop(path) for path in paths}
        on_disk[pack] = pack_content({name: _bytes(own) for name, own in members.items()})
    return on_disk, {
        path: own.digest if isinstance(own, _Made) else sha256(own).hexdigest()
        for path, own in (contents | on_disk).items()
    }


def _write(on_disk: _Contents, digests: Mapping[Path, str]) -> None:
    """A file that is as it should be is left alone."""
    due = [path for path in on_disk if not (path.is_file() and has_digest(path, digests[path]))]
    with replacing_all(due) as temporaries:
        for target, temporary in zip(due, temporaries, strict=True):
            if isinstance(content := on_disk[target], _Made):
                _copy(*content, temporary)
            else:
                temporary.write_bytes(content)
    for path in digests.keys() - on_disk.keys():
        if path.exists() and not has_digest(path, digests[path]):
            path.unlink()  # It was unpacked by hand from an earlier pack, and would hide the new.


def _bytes(content: bytes | _Made) -> bytes:
    if isinstance(content, bytes):
        return content
    if sha256(found := content.path.read_bytes()).hexdigest() != content.digest:
        raise _altered(content.path)
    return found


def _copy(source: Path, digest: str, target: Path) -> None:
    """A file that a step has borrowed from another model stays one file."""
    (link_or_copy if source.stat().st_nlink > 1 else shutil.copyfile)(source, target)
    if not has_digest(source, digest):
        raise _altered(source)


def _altered(path: Path) -> MorphosphereError:
    return MorphosphereError(f"{path} changed after it was written. Run the same command again.")
