"""Shapes from raw scans by the built-in model, beside those from the manual labels of miccai2012.

A folder may be given in which ``segment`` has written, or is to write, each scan as FOLDER/SCAN.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from morphosphere.interfaces.engine.records import read_record
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.segment import segment
from morphosphere.io import read_table
from morphosphere.io.lookup import ASEG, label_numbers
from morphosphere.studies.segmentation.label_images import structure
from morphosphere.studies.segmentation.probability_images import contest
from morphosphere.surface import mask_surface, probability_surface, sphere_map
from morphosphere.surface.shapes.cohort import align_shapes
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.series import enclosed_volume, fit_shape
from shape_analysis import GRID, STRUCTURES, displacements, distances
from timing import DATA, heading, row

MANUAL = {
    f"{side} {name}": number
    for name, numbers in STRUCTURES.items()
    for side, number in zip(("left", "right"), numbers, strict=True)
}


def modelled(folder, name):
    image, labels = folder / "dseg.nii.gz", list(map(str, label_numbers([name], ASEG)))
    voxels = structure(image, labels, None).voxels
    chances = contest(folder / "probseg.nii.gz", image, voxels, labels, folder / "dseg.tsv")
    return probability_surface(*chances).mesh


def traced(scan, name):
    voxels = structure(DATA / f"miccai2012/{scan}_glm.nii.gz", [str(MANUAL[name])], None).voxels
    return mask_surface(voxels.values, voxels.affine).mesh


def shapes_of(mesh_of, sources):
    """By structure. Each scan is read once."""
    meshes = [{name: mesh_of(source, name) for name in MANUAL} for source in sources]
    return {
        name: [fit_shape(own[name], sphere_map(own[name]).sphere).series for own in meshes]
        for name in MANUAL
    }


def main(folder):
    table = read_table(DATA / "miccai2012/scans.tsv", "scan")
    images = {scan: DATA / f"miccai2012-t1w/{scan}_T1w.nii.gz" for scan in table["scan"]}
    kept = [image.exists() for image in images.values()]
    scans, people, visits, ages = (
        np.array(table[column])[kept] for column in ("scan", "person", "visit", "age")
    )
    for scan in (scan for scan in scans if not (folder / scan).exists()):
        execute(segment, image=images[scan], out_dir=folder / scan)
    sizes = [
        read_record(folder / s / "provenance.json")["Results"]["intracranial_mm3"] for s in scans
    ]
    first = visits == "1"
    design = np.column_stack([np.ones(len(scans)), ages.astype(float), sizes])[first]
    pairs = np.array([np.flatnonzero(people == person) for person in people[~first]])

    def matched(squares):
        return f"{np.sum(squares[pairs].argmin(axis=-1) == pairs[:, ::-1])}/{pairs.size}"

    def judged(shapes):
        cohort, volumes = (
            align_shapes(shapes, size="keep"),
            np.array(list(map(enclosed_volume, shapes))),
        )
        change = np.abs(np.diff(volumes[pairs])[:, 0]) / volumes[pairs].mean(axis=1)
        slopes = np.linalg.lstsq(design, displacements(cohort)[first])[0][1]
        points = MeanSurface(cohort.mean, GRID).surface.vertices
        return distances(cohort), change, slopes, points - points.mean(axis=0)

    ours, theirs = shapes_of(modelled, [folder / scan for scan in scans]), shapes_of(traced, scans)
    heading(
        f"{len(scans)} scans, by the model / by hand", "Structure", "Nearest is its rescan",
        "Volume between rescans, median", "Correlation of the age effects",
    )  # fmt: skip

    def tell(name, squares, changes, slopes):
        medians = " / ".join(f"{np.median(change):.1%}" for change in changes)
        row(name, " / ".join(map(matched, squares)), medians, float(np.corrcoef(*slopes)[0, 1]))

    found = []
    for name in MANUAL:
        squares, changes, slopes, points = zip(
            judged(ours[name]), judged(theirs[name]), strict=True
        )
        nearest = KDTree(points[1]).query(points[0])[1]
        found.append((squares, changes, (slopes[0], slopes[1][nearest])))
        tell(name, *found[-1])
    squares, changes, slopes = zip(*found, strict=True)
    tell("All together", np.sum(squares, axis=0), np.hstack(changes), np.hstack(slopes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
