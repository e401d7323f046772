"""From a real fMRIPrep subject to its regional and global values, and to CIFTI."""

import numpy as np

from harness.case import Case, Peer
from morphosphere import io
from timing import DATA

ANAT = DATA / "aomic/fmriprep/sub-0001/anat"
WHITE, PIAL = (ANAT / f"sub-0001_hemi-L_{name}.surf.gii" for name in ("smoothwm", "pial"))
APARC = ANAT / "sub-0001_desc-aparcaseg_dseg.nii.gz"
_REAL = ("{:,} vertices", (None, 141_672, None))


def hemisphere(folder, _):
    return {"surface": WHITE, "white": WHITE, "pial": PIAL, "image": APARC, "hemi": "L"}


def measured(folder, _):
    """With all that the columns of aparc.stats are made from."""
    from morphosphere.interfaces.nodes import node_named

    def made(name, *files, **options):
        return node_named(name)(*files, out_dir=folder, **options)

    thickness, indices = made("thickness", WHITE, PIAL).thickness, made("folding_indices", WHITE)
    return {
        "surface": WHITE,
        "labels": made("sample_labels", APARC, WHITE, hemi="L", pial=PIAL).labels,
        "maps": [thickness],
        "thickness": thickness,
        "volume": made("grey_volume", WHITE, PIAL).volume,
        "indices": [*indices[2:4], *indices[:2]],
    }


def statistics(folder, _):
    return {"stats": [DATA / "aomic/freesurfer-values/aseg.stats"], "segmentation": APARC}


def listed_scans(folder, scans):
    for k in range(scans):
        rows = [[name, k, "FreeSurfer"] for name in ("eTIV", *map(str, range(70)))]
        io.write_table(folder / f"{k}.tsv", ["name", "value", "source"], rows)
    rows = [[f"sub-{k}", f"{k}.tsv"] for k in range(scans)]
    table = io.write_table(folder / "scans.tsv", ["participant_id", "path"], rows)
    return {"table": table, "names": ["eTIV"]}


def on_fslr(folder, vertices):
    noise = np.random.default_rng(0).normal(size=vertices)
    maps = [io.write_map(folder / f"{hemi}.shape.gii", noise, hemi) for hemi in "LR"]
    masks = [DATA / f"fslr/{hemi}.atlasroi.32k_fs_LR.shape.gii" for hemi in "LR"]
    named = dict(zip(("left", "right", "left_roi", "right_roi"), [*maps, *masks], strict=True))
    return {"maps": maps, "masks": masks, **named}


def unsmooth(clock, surface, **_):
    from morphosphere.surface import unsmoothing

    mesh = io.read_surface(surface)
    clock(lambda: unsmoothing.unsmooth(mesh))


def sample(clock, white, pial, image, **_):
    from morphosphere.surface.sampling import ribbon_labels, voted_labels

    inner, outer, labels = io.read_surface(white), io.read_surface(pial), io.read_label_map(image)

    def run():
        keys = ribbon_labels(labels, inner, outer)
        return voted_labels(inner, np.where(keys // 1000 == 1, keys - 1000, 0))

    clock(run)


def summarise(clock, surface, labels, thickness, **_):
    from morphosphere.surface import summarise_regions

    mesh, parcels, values = io.read_surface(surface), io.read_labels(labels), io.read_map(thickness)
    clock(lambda: summarise_regions(mesh, parcels, {"thickness": values}))


_MAPPING = (
    "wb_command -volume-label-import {image} '' labels.nii && wb_command "
    "-volume-label-to-surface-mapping labels.nii {white} out.label.gii"
)
SAMPLING = (
    Peer("Workbench, one voxel a vertex", _MAPPING),
    Peer("Workbench, through the ribbon", _MAPPING + " -ribbon-constrained {white} {pial}"),
)
CIFTI = Peer(
    "Workbench",
    "wb_command -cifti-create-dense-scalar out.dscalar.nii -left-metric {left} -roi-left "
    "{left_roi} -right-metric {right} -roi-right {right_roi}",
)
CASES = [
    Case("unsmooth", *_REAL, hemisphere, unsmooth, "unsmooth"),
    Case("sample-labels", *_REAL, hemisphere, sample, "sample_labels", peers=SAMPLING),
    Case("regions", *_REAL, measured, summarise, "regions"),
    Case("global-values", *_REAL, statistics, None, "global_values"),
    Case("gather-globals", "{:,} scans", (20, 200, 2000), listed_scans, None, "gather_globals"),
    Case(
        "export-cifti",
        _REAL[0],
        (None, 32_492, None),
        on_fslr,
        None,
        "export_cifti",
        peers=(CIFTI,),
    ),
]
