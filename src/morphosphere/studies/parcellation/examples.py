"""Turn a table's hemispheres into examples for a network."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import threaded_map
from morphosphere.io import surfaces
from morphosphere.io.digests import code_digest
from morphosphere.io.files import file_digest, naming
from morphosphere.io.templates import template_at
from morphosphere.parcellation.augmentation import Example
from morphosphere.parcellation.classes import as_classes, shared_classes
from morphosphere.studies.parcellation.definitions import Definition, Parcel
from morphosphere.studies.parcellation.features import read_known
from morphosphere.studies.parcellation.folding import FEATURES, Folding
from morphosphere.studies.parcellation.placing import Placed, place
from morphosphere.studies.parcellation.resuming import Kept
from morphosphere.studies.parcellation.tables import SurfaceRow, TrainingTable, map_names
from morphosphere.surface.masks import without_wall
from morphosphere.surface.registration.register import LEAST_SCORE


def say(text: str) -> None:
    """Report progress at once, on standard error."""
    print(text, file=sys.stderr, flush=True)


class TrainingCohort:
    """Checks every file first. Registrations, which take the time, are kept in ``work``.

    ``classes`` gives the class of each side's keys, and is empty for regression.
    """

    def __init__(
        self,
        table: TrainingTable,
        level: int,
        features: Sequence[str] | None,
        names: Sequence[str] | None,
        template: Path | None,
        work: Path,
    ) -> None:
        self.table, self._level, self._work = table, level, work
        self._maps = map_names(table.rows, names)
        self._features = _chosen(features, self._maps)
        self.template = template_at("L", "10k", template)
        self._template_digest = template and file_digest(template)
        self._regions: dict[str, dict[int, Region]] = {}
        sizes = [self._checked_size(row) for row in table.rows]
        sides = sorted({row.hemi for row in table.rows if table.parts[row.person] == "train"})
        if unseen := {row.hemi for row in table.rows} - set(sides):
            raise InputError(f"hemisphere {min(unseen)} is held out, but never trained on.")
        found = threaded_map(self._example, enumerate(table.rows))
        examples, self.scores = zip(*found, strict=True)
        self.examples: list[Example] = list(examples)
        self.classes = self._number_classes() if table.classifies else {}
        parcels = {
            side: [
                Parcel(key, *region, self.classes[side][key])
                for key, region in sorted(self._regions.get(side, {}).items())
            ]
            for side in sides
        }
        self.definition = Definition(self._features, self._maps, parcels, min(sizes))

    @property
    def class_count(self) -> int | None:
        """Over both sides; None for regression."""
        return len({n for side in self.classes.values() for n in side.values()}) or None

    @property
    def poorly_registered(self) -> list[str]:
        """The surfaces that match the template too badly to trust."""
        pairs = zip(self.table.rows, self.scores, strict=True)
        return [row.name for row, score in pairs if score < LEAST_SCORE]

    def part(self, name: str) -> list[Example]:
        """The examples of train, validation or test."""
        pairs = zip(self.table.rows, self.examples, strict=True)
        return [example for row, example in pairs if self.table.parts[row.person] == name]

    def placed(self, row: SurfaceRow) -> Placed:
        """A row's registration, from the work folder if it is kept there."""
        files = [path and file_digest(path) for path in (row.surface, row.sphere)]
        code = code_digest("morphosphere.studies.parcellation.placing")
        kept = Kept(self._work, "placed", [files, row.hemi, self._template_digest, code])
        if stored := kept.read():
            return Placed(stored["points"], stored["depth"], float(stored["score"]))
        mesh = surfaces.read_surface(row.surface)
        sphere = surfaces.read_sphere(row.sphere) if row.sphere else None
        with naming(row.surface):
            found = place(mesh, sphere, row.hemi, self.template)
        kept.write(vars(found))
        return found

    def _checked_size(self, row: SurfaceRow) -> int:
        surfaces.hemisphere(row.surface, row.target, row.sphere, *row.maps, given=row.hemi)
        mesh = surfaces.read_surface(row.surface)
        if row.sphere:
            surfaces.read_sphere(row.sphere, of=mesh)
        for path in row.maps if self.table.classifies else (row.target, *row.maps):
            read_known(path, mesh, row.hemi)
        if self.table.classifies:
            self._note_regions(row, surfaces.read_labels(row.target, mesh.n_vertices, row.hemi))
        return mesh.n_vertices

    def _note_regions(self, row: SurfaceRow, labels: Labels) -> None:
        known = self._regions.setdefault(row.hemi, {})
        if len(keys := np.unique(labels.keys).tolist()) < 2:
            raise InputError(f"{row.target} gives every vertex the same label.")
        for key in keys:
            unnamed = Region(f"unlabelled {key}" if key else "???", (1.0, 1.0, 1.0, 0.0))
            region = labels.regions.get(key, unnamed)
            if known.setdefault(key, region).name != region.name:
                raise InputError(
                    f"{row.target} calls key {key} {region.name!r}, but an earlier file of that "
                    f"side calls it {known[key].name!r}. Give all of them one label table."
                )

    def _example(self, numbered: tuple[int, SurfaceRow]) -> tuple[Example, float]:
        index, row = numbered
        mesh, placed = surfaces.read_surface(row.surface), self.placed(row)
        folding = Folding(mesh, row.hemi, placed, self._level + 1)
        maps = [read_known(path, mesh, row.hemi) for path in row.maps]
        features = folding.features(self._features, self.template, maps, row.hemi)
        say(f"{index + 1} of {len(self.table.rows)}: {row.name} registered at {placed.score:.2f}")
        target = (
            folding.keys(surfaces.read_labels(row.target, hemi=row.hemi).keys)
            if self.table.classifies
            else folding.values(true_values(row, mesh))
        )
        return Example(features, target, folding.areas()), placed.score

    def _number_classes(self) -> dict[str, dict[int, int]]:
        pairs = list(zip(self.table.rows, self.examples, strict=True))
        keys = {s: [one.target for row, one in pairs if row.hemi == s] for s in self._regions}
        classes = shared_classes(self._regions, keys)
        self.examples = [
            one._replace(target=as_classes(one.target, classes[row.hemi])) for row, one in pairs
        ]
        return classes


def true_values(row: SurfaceRow, mesh: Mesh) -> Floats:
    """The map to learn, with NaN on a medial wall of zeros."""
    return without_wall(mesh, read_known(row.target, mesh, row.hemi))


def _chosen(features: Sequence[str] | None, maps: Sequence[str]) -> list[str]:
    if unknown := set(features or ()) - {*FEATURES, "none"}:
        raise InputError(
            f"there is no feature {some_of(sorted(unknown))}. Choose from {', '.join(FEATURES)} or "
            "none, and list your own maps in the columns map1, map2, ..."
        )
    chosen = [name for name in FEATURES if not features or name in features]
    if not chosen and not maps:
        raise InputError("with --features none, the table needs a column of maps, map1.")
    return chosen
