"""1,000 permutations at 40,962 vertices, for two groups and three covariates."""

from pathlib import Path

import numpy as np

from harness.case import Case, Peer
from morphosphere import io, stats
from peers import statistics as peers

PEOPLE = ("{:,} people", (20, 100, 1000))


def cohort(folder, people):
    """Noise with about the smoothness of 10 mm FWHM."""
    from scipy import sparse

    from morphosphere.io.tables import write_table

    mesh, rng = io.fsaverage_surface("white", "L", "41k"), np.random.default_rng(0)
    neighbours = stats.Domain.of_mesh(mesh).neighbours
    averaging = sparse.csr_array(neighbours / neighbours.sum(axis=1)[:, None]).astype(np.float32)
    maps = rng.standard_normal((mesh.n_vertices, people), np.float32)
    for _ in range(16):
        maps = (maps + averaging @ maps) / 2
    rows = [
        [io.write_map(folder / f"{k}.func.gii", values).name, k % 2, *rng.normal(size=3)]
        for k, values in enumerate(maps.T / maps.std())
    ]
    return {
        "table": write_table(folder / "maps.tsv", ["path", "group", *"abc"], rows),
        "mesh": io.write_surface(folder / "white.surf.gii", mesh),
        "formula": "group + a + b + c",
        "contrast": "group",
        "permutations": 1000,
    }


def glm(clock, table, mesh, permutations, correction=None, variance="auto", columns=1, **_):
    maps, group, covariates = peers.read_cohort(Path(table))
    if columns > 1:
        maps = np.stack([np.roll(maps, shift, axis=0) for shift in range(columns)], axis=-1)
    design = np.column_stack([group, np.ones(len(group)), covariates])
    options = {"permutations": permutations, "variance": variance}
    options["corrections"] = [correction] if correction else []
    domain = stats.Domain.of_mesh(io.read_surface(mesh))
    clock(lambda: stats.permutation_test(maps, design, 0, domain=domain, **options))


def shapes(folder, people):
    """Twelve ellipsoids each, of degree 24."""
    from morphosphere.core import Spharm

    rng, rows = np.random.default_rng(0), []
    for person, structure in np.ndindex(people, 12):
        coefficients = np.zeros((625, 3))
        coefficients[1:4] = np.diag(rng.uniform(10, 40, 3))
        path = io.write_coefficients(folder / f"{person}_{structure}.npz", Spharm(coefficients))
        rows.append([person, f"part{structure}", path.name])
    header = ["participant_id", "structure", "path"]
    return {"table": io.write_table(folder / "shapes.tsv", header, rows)}


NILEARN = (Peer("nilearn", peers.nilearn_test),)
TFCE = (
    Peer("nilearn and tfce", peers.nilearn_test, {"enhanced": True}),
    Peer("MNE, no covariates, steps of 0.2", peers.mne_test, {"step": 0.2}, up_to="usual"),
)
_USUAL = (PEOPLE[0], (None, 100, None), cohort, glm)
CASES = [
    case._replace(one_thread=True)
    for case in (
        Case("glm", *PEOPLE, cohort, glm, "glm", peers=NILEARN),
        Case("glm-tfce", *PEOPLE, cohort, glm, "glm", {"correction": "tfce"}, TFCE),
        Case("glm-cluster-mass", *_USUAL, options={"correction": "cluster-mass"}),
        Case("glm-equal-variance", *_USUAL, options={"variance": "equal"}, peers=NILEARN),
        Case("glm-vectors", *_USUAL, options={"columns": 3}),
        Case("shape-volumes", *PEOPLE, shapes, None, "shape_volumes"),
    )
]
