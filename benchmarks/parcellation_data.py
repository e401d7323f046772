"""White surfaces, parcels and thickness of the 60 hemispheres of miccai2012.

    python benchmarks/parcellation_data.py FOLDER

Finished hemispheres are kept, and several copies of the script may share a folder.
"""

import colorsys
import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial import KDTree

import timing
from morphosphere.core.labels import Labels, Region
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.interfaces.nodes.sphere_map import sphere_map
from morphosphere.interfaces.nodes.sphere_register import sphere_register
from morphosphere.io.gifti import write_labels, write_map
from morphosphere.io.surfaces import read_surface
from morphosphere.io.tables import write_table
from morphosphere.io.volumes import read_label_map

SOURCE = timing.DATA / "miccai2012"
FILLED = {"L": (45, 30, 37, 50, 52, 56, 58, 60, 62), "R": (44, 23, 36, 49, 51, 55, 57, 59, 61)}
# No design was chosen on the people of this fold.
FOLDS, UNTOUCHED_FOLD = 5, 2
FIRST_PARCEL, ADJOINING_MM, THICKEST_MM, STEP_MM = 100, 2.0, 7.0, 0.25


def rows_of(name, delimiter):
    return list(csv.DictReader((SOURCE / name).read_text().splitlines(), delimiter=delimiter))


def cortex_of(volume, hemi):
    return (volume.labels >= FIRST_PARCEL) & (volume.labels % 2 == (hemi == "L"))


def adjoining_parcels(white, volume, hemi):
    """The parcel of the nearest cortical voxel, or 0 where none adjoins."""
    cortex = cortex_of(volume, hemi)
    tree = KDTree(apply_affine(volume.affine, np.argwhere(cortex)))
    _, nearest = tree.query(white.vertices, distance_upper_bound=ADJOINING_MM)
    keys = np.append(volume.labels[cortex], 0)[nearest].astype(np.int32)
    names = {int(r["Label Number"]): r["Label Name"] for r in rows_of("labels.csv", ",")}
    regions = {
        key: Region(
            " ".join(names[key].split()),
            (*colorsys.hsv_to_rgb(key // 2 * 0.382 % 1, 0.45 + key // 2 % 3 / 5, 0.9), 1.0),
        )
        for key in map(int, np.unique(keys[keys > 0]))
    }
    return Labels(keys, regions)


def ribbon_thickness(white, volume, hemi):
    """How far the normal runs through cortex: to its end, or half way to the opposite bank."""
    steps = np.arange(STEP_MM / 2, 2 * THICKEST_MM, STEP_MM)
    rays = white.vertices[:, None] + steps[:, None] * white.vertex_normals[:, None]
    voxels = np.moveaxis(apply_affine(np.linalg.inv(volume.affine), rays), -1, 0)
    filled = np.isin(volume.labels, FILLED[hemi])
    inside, tissue = (
        ndimage.map_coordinates(mask.astype(np.float32), voxels, order=1) > 0.5
        for mask in (filled, filled | cortex_of(volume, hemi))
    )
    outer = np.where(tissue, np.inf, steps).min(axis=1)
    opposite = np.where(inside & (steps > 1), steps, np.inf).min(axis=1)
    return np.minimum(np.where(opposite < outer, opposite / 2, outer), THICKEST_MM)


def prepare(folder, scan, hemi):
    image, record = SOURCE / f"{scan}_glm.nii.gz", {}

    def run(node, name, *inputs, **options):
        (folder / name).mkdir(exist_ok=True)
        start = time.process_time()
        found = node(*inputs, out_dir=folder / name, **options)
        record[name] = {k: v for k, v in found._asdict().items() if not isinstance(v, Path)}
        record[name]["cpu_seconds"] = time.process_time() - start
        return found

    surface = run(label_mesh, "mesh", image, labels=list(map(str, FILLED[hemi]))).surface
    white, volume = read_surface(surface), read_label_map(image)
    labels = adjoining_parcels(white, volume, hemi)
    write_labels(folder / "parcels.label.gii", labels, hemi)
    thickness = np.where(labels.keys > 0, ribbon_thickness(white, volume, hemi), np.nan)
    write_map(folder / "thickness.shape.gii", thickness, hemi)
    mapped = run(sphere_map, "map", surface)
    run(sphere_register, "registered", surface, mapped.sphere, hemi=hemi)
    record["vertices"] = white.n_vertices
    (folder / "record.json").write_text(json.dumps(record, default=lambda v: v.item()))


def write_training_table(root):
    """Of each five people in the order of their IDs, the third is tested on."""
    scans = rows_of("scans.tsv", "\t")
    tested = sorted({row["person"] for row in scans})[UNTOUCHED_FOLD::FOLDS]
    files = (
        "mesh/surface.surf.gii",
        "map/sphere.surf.gii",
        "parcels.label.gii",
        "thickness.shape.gii",
    )
    rows = [
        [row["person"], hemi, "test" if row["person"] in tested else "train"]
        + [f"{row['scan']}_{hemi}/{name}" for name in files]
        for row in scans
        for hemi in "LR"
    ]
    header = ("person", "hemi", "split", "surface", "sphere", "labels", "values")
    return write_table(root / "table.tsv", header, rows)


def report(root):
    records = [json.loads(path.read_text()) for path in root.glob("*/record.json")]
    timing.heading(f"{len(records)} hemispheres", "Step", "Measure", "Least", "Median", "Most")
    for step, measures in {
        "mesh": ("handles",),
        "map": ("folds", "converged", "area_distortion", "cpu_seconds"),
        "registered": ("folds", "converged", "score", "cpu_seconds"),
    }.items():
        for measure in measures:
            values = [float(record[step][measure]) for record in records]
            timing.row(step, measure, *np.percentile(values, [0, 50, 100]).tolist())


def main(root):
    for row in rows_of("scans.tsv", "\t"):
        for hemi in "LR":
            folder = root / f"{row['scan']}_{hemi}"
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(folder / "lock", timeout=0):
                    if not (folder / "record.json").exists():
                        prepare(folder, row["scan"], hemi)
            except Timeout:
                continue
    write_training_table(root)
    report(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
