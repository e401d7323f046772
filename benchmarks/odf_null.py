"""How often two groups of phantoms differ when one merely lay turned by 25 degrees."""

import tempfile
from pathlib import Path

import numpy as np

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_align import odf_align
from scans import head_scan, write_scan
from timing import heading, row

COHORTS, SIZE, TURN = 20, 6, np.array([8.0, -10, 22])

least = {"odf": [], "tensor": []}
for seed in range(COHORTS):
    generator = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), ["path\tguide\tgroup"]
        for person in range(2 * SIZE):
            scan = head_scan(generator, generator.normal(0, 2, 3) + person % 2 * TURN)
            execute(odf, out_dir=folder / str(person), **write_scan(folder / "scan", *scan))
            rows.append(f"{person}/KIND.nii.gz\t{person}/fa.nii.gz\t{'ab'[person % 2]}")
        for kind, found in least.items():
            (table := folder / "table.tsv").write_text("\n".join(rows).replace("KIND", kind))
            fields = execute(odf_align, table=table, kind=kind, out_dir=folder / kind)
            model = {"formula": "group", "contrast": "group", "permutations": 400}
            out_dir = folder / kind / "test"
            test = execute(glm, table=fields.scores, mask=fields.mask, out_dir=out_dir, **model)
            found.append(test.least_p_fwe)

heading(
    f"{COHORTS} cohorts of {SIZE} and {SIZE}", "Measure", "With any p <= 0.05", "Median least p"
)
for kind, found in least.items():
    row(kind, int((np.array(found) <= 0.05).sum()), float(np.median(found)))
