"""Regional FA of one head that was scanned at three slice angles, through our own template.

The white matter is cut into 12 parts. For each, the range of the three scans' mean FA is given as a
share of their mean.
"""

import tempfile
from pathlib import Path

import numpy as np

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.interfaces.nodes.odf_regions import odf_regions
from morphosphere.interfaces.nodes.odf_register import odf_register
from morphosphere.interfaces.nodes.tensor import tensor
from morphosphere.io import read_image, read_table, write_image
from timing import DATA, heading, row

NAMES = ("straight", "pitched", "turned")

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for name in NAMES:
        files = {key: DATA / f"dwi-rescans/{name}.{key}" for key in ("bval", "bvec")}
        execute(tensor, dwi=DATA / f"dwi-rescans/{name}.nii.gz", out_dir=folder / name, **files)
    (table := folder / "table.tsv").write_text(
        "\n".join(["path", *(f"{n}/fa.nii.gz" for n in NAMES)])
    )
    ways = execute(odf_register, table=table, out_dir=folder / "ways").transforms
    given = {"table": table, "registration": ways}
    white = read_image(execute(odf_align, kind="scalar", out_dir=folder / "a", **given).mask)
    places = (white := white.support()).places()
    # Twelve parts: left and right, lower and upper, and thirds from back to front.
    x, z = (places[:, axis] > np.median(places[:, axis]) for axis in (0, 2))
    y = np.digitize(places[:, 1], np.quantile(places[:, 1], [1 / 3, 2 / 3]))
    atlas = write_image(folder / "atlas.nii.gz", white.filled(1 + x + 2 * z + 4 * y))
    means = read_table(
        execute(odf_regions, atlas=atlas, out_dir=folder / "b", **given).means, "participant_id"
    )
    heading("Mean FA in white matter", "Region", *means["participant_id"], "Range, % of the mean")
    for key in range(1, 13):
        fa = np.array(means[f"mean_{key}"], float)
        row(key, *fa.tolist(), float(100 * np.ptp(fa) / fa.mean()))
