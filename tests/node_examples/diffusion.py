import numpy as np

from morphosphere.core import Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.io.images import read_image, write_image
from morphosphere.io.itk import write_affine
from scans import crossings, write_scan

SCAN = {"dwi": "@dwi", "bval": "@bval", "bvec": "@bvec"}
EXAMPLES = {
    "odf": SCAN | {"model": "csd", "degree": 6},
    "odf_response": {"table": "@scans", "model": "csd"},
    "odf_convert": {"odf": "@odf", "basis": "tournier07-legacy"},
    "odf_picture": {"odf": "@odf", "tensor": "@tensor", "centre": [6.0, -4.0, -4.0]},
    "odf_align": {"table": "@odfs", "components": 2},
    "odf_register": {"table": "@heads"},
    "odf_regions": {"table": "@maps", "atlas": "@atlas", "aligned": True},
    "odf_effect": {"modes": "@modes", "effect": "@scores", "statistic": "@deviation"},
    "odf_warp": {"image": "@tensor", "template": "@odf", "transform": ["@turn"], "kind": "tensor"},
    "slice_picture": {"background": "@fa", "values": "@fa", "legend": "$x^$"},
    "tensor": SCAN,
}


def _write_heads(folder):
    """They differ in shape but not in pose, whose fit would vary with rounding."""
    points = np.moveaxis(np.indices((33, 33, 33)), 0, -1) - 16
    waves, names = np.random.default_rng(0).normal(0, 0.4, (3, 30)), ["head0.nii", "head1.nii"]
    for n, name in enumerate(names):
        origins = points + 0.5 * n * np.cos(points[..., ::-1] * np.pi / 8)
        fa = 0.45 + np.cos(origins @ waves + np.arange(30)).sum(axis=-1) / 40
        write_image(folder / name, Volume(fa, np.diag([3.0, 3, 3, 1])))
    (table := folder / "heads.tsv").write_text("\n".join(["path", *names]))
    return table


def write_inputs(folder):
    rng, folder = np.random.default_rng(0), folder / "dwi"
    for name in "abc":
        scan = write_scan(folder / name, *crossings(rng)[:3])
        fit = execute(odf, out_dir=folder / name, **scan)
    (scans := folder / "scans.tsv").write_text(
        "path\tbval\tbvec\n" + "".join(f"{n}.nii.gz\t{n}.bval\t{n}.bvec\n" for n in "abc")
    )
    (table := folder / "odfs.tsv").write_text("path\na/odf.nii.gz\nb/odf.nii.gz\nc/odf.nii.gz\n")
    aligned = execute(odf_align, table=table, out_dir=folder / "aligned")
    (maps := folder / "maps.tsv").write_text(table.read_text().replace("odf.", "fa."))
    fa = read_image(fit.fa)
    halves = fa.with_values(1 + (np.indices(fa.grid, np.uint8)[0] > fa.grid[0] // 2).astype("u1"))
    return scan | {
        "maps": maps,
        "heads": _write_heads(folder),
        "atlas": write_image(folder / "atlas.nii.gz", halves),
        **{name: getattr(fit, name) for name in ("odf", "tensor", "fa")},
        **{name: getattr(aligned, name) for name in ("modes", "deviation")},
        "odfs": table,
        "scans": scans,
        "scores": folder / "aligned/scan-0001_scores.nii.gz",
        "turn": write_affine(folder / "turn.txt", np.eye(4) + 0.1 * np.eye(4, k=1)),
    }
