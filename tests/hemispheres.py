"""A small labelled cohort: fsaverage, bent and posed differently for each person."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.labels import Labels, Region
from morphosphere.io import fsaverage_map, fsaverage_surface
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.gifti import write_labels, write_map, write_sphere, write_surface
from morphosphere.io.tables import write_table

HEADER = ("person", "hemi", "surface", "sphere", "labels", "values")
PARTS = ("back", "middle", "<b>front</b>")


def write_hemisphere(folder, person, hemi):
    """Returns a row under HEADER. Keys and names differ between the sides."""
    rng, white = np.random.default_rng(person), fsaverage_surface("white", hemi)
    bent = white.vertices + 2 * np.sin(white.vertices @ rng.normal(0, 0.03, (3, 3)))
    posed = Rotation.random(random_state=rng).apply(bent) + rng.normal(0, 50, 3)
    thickness, first = fsaverage_map("thickness", hemi), {"L": 11, "R": 21}[hemi]
    wall = thickness < 0.5
    keys = np.where(wall, 0, first + np.digitize(white.vertices[:, 1], [-50, 10]))
    regions = {first + n: Region(f"{hemi} {s}", (n / 2, 0.6, 0.5, 1)) for n, s in enumerate(PARTS)}
    (folder := folder / f"{person}{hemi}").mkdir(parents=True)
    files = (
        write_surface(folder / "white.surf.gii", white.with_vertices(posed)),
        write_sphere(folder / "sphere.surf.gii", fsaverage_sphere()),
        write_labels(folder / "parts.label.gii", Labels(keys, regions)),
        write_map(folder / "thickness.shape.gii", thickness * ~wall),
    )
    return [str(person), hemi, *(f"{folder.name}/{file.name}" for file in files)]


def write_cohort(folder, hemis="LR"):
    """Person 1 is trained on, and person 2's left hemisphere validates."""
    rows = [[*write_hemisphere(folder, 1, hemi), "train"] for hemi in hemis]
    rows.append([*write_hemisphere(folder, 2, "L"), "validation"])
    return write_table(folder / "table.tsv", (*HEADER, "split"), rows)
