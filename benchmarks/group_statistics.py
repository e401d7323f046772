"""Time permutation tests against nilearn, the tfce package and MNE, on one thread."""

import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np
import tfce
from nilearn.mass_univariate import permuted_ols
from scipy import sparse

from morphosphere.io import fsaverage_surface, write_map, write_surface
from morphosphere.io.tables import write_table
from morphosphere.stats import Domain, permutation_test
from timing import COMMAND, heading, row, timed, timed_command

MESH = fsaverage_surface("white", "L", "41k")
DOMAIN = Domain.of_mesh(MESH)
RNG = np.random.default_rng(0)


def smooth_noise(count):
    """Maps with about the smoothness of 10 mm FWHM."""
    averaging = sparse.csr_array(DOMAIN.neighbours / DOMAIN.neighbours.sum(axis=1)[:, None])
    maps = RNG.normal(size=(MESH.n_vertices, count))
    for _ in range(16):
        maps = (maps + averaging @ maps) / 2
    return np.ascontiguousarray(maps.T / maps.std())


def per_permutation(run, count):
    """Milliseconds, with the set-up spread over the permutations."""
    run(2)
    return 1000 * timed(lambda: run(count), repeats=1)[0] / count


def permutations():
    data, group, covariates = smooth_noise(100), np.arange(100) % 2, RNG.normal(size=(100, 3))
    design = np.column_stack([group, np.ones(100), covariates])

    def ours(values=data, **options):
        return lambda count: permutation_test(
            values, design, 0, permutations=count, domain=DOMAIN, **options
        )

    def nilearn(count):
        permuted_ols(
            group[:, None].astype(float), data, covariates, n_perm=count, random_state=0, n_jobs=1
        )

    def package(count):
        tfce.tfce(null_maps[:, :count], adjacency=DOMAIN.neighbours, E=1.0)

    def by_mne(count, step):
        """MNE takes no covariates, and steps through the heights."""
        mne.stats.permutation_cluster_test(
            [data[::2], data[1::2]],
            {"start": 0, "step": step, "e_power": 1},
            count,
            stat_fun=mne.stats.ttest_ind_no_p,
            adjacency=sparse.coo_matrix(DOMAIN.neighbours),
            rng=0,
            verbose="error",
        )

    null_maps = np.asfortranarray(data.T, np.float32)
    plain, enhanced = (
        per_permutation(ours(), 1000),
        per_permutation(ours(corrections=["tfce"]), 1000),
    )
    peer = per_permutation(nilearn, 1000)
    heading(
        "100 people, 40,962 vertices, three covariates",
        "Test",
        "Peer",
        "Peer, ms",
        "Ours, ms",
        "Ratio",
    )
    row("Largest t", "nilearn", peer, plain, peer / plain)
    peer += per_permutation(package, 100)
    row("TFCE", "nilearn plus tfce", peer, enhanced, peer / enhanced)
    for step in (0.2, 0.1):
        peer = per_permutation(partial(by_mne, step=step), 30)
        row("TFCE", f"MNE, steps of {step}", peer, enhanced, peer / enhanced)
    heading("The same size, with no peer", "Test", "ms a permutation")
    row("Cluster mass", per_permutation(ours(corrections=["cluster-mass"]), 500))
    row("Unequal variances", per_permutation(ours(variance="unequal"), 500))
    row("Two visits of 50 people", per_permutation(ours(people=np.arange(100) // 2), 500))
    vectors = np.stack([data, smooth_noise(100), smooth_noise(100)], axis=-1)
    row("Hotelling's T² of three components", per_permutation(ours(vectors), 500))


def commands(sizes):
    heading(
        "`glm` on 2 x 40,962 vertices", "People", "Permutations", "Correction", "Seconds", "Peak MB"
    )
    with tempfile.TemporaryDirectory() as name:
        folder, pool, rows = Path(name), smooth_noise(100).astype(np.float32), []
        meshes = ["--mesh", write_surface(folder / "mesh.surf.gii", MESH)]
        meshes += ["--mesh-right", meshes[1]]
        for people, count, correction in sizes:
            for k in range(len(rows), people):
                maps = pool[RNG.integers(100, size=(2, 3))].sum(axis=1) + RNG.normal(
                    0, 0.1, (2, MESH.n_vertices)
                )
                names = [
                    write_map(folder / f"{k}{side}.func.gii", m).name
                    for side, m in zip("ab", maps, strict=True)
                ]
                rows.append([*names, k % 2, *RNG.normal(size=3)])
            table = write_table(
                folder / "maps.tsv", ["path", "path_right", "group", *"abc"], rows[:people]
            )
            model = [
                "--formula",
                "group + a + b + c",
                "--contrast",
                "group",
                "--correction",
                correction,
            ]
            words = [
                COMMAND,
                "glm",
                table,
                *meshes,
                *model,
                "--permutations",
                count,
                "--out-dir",
                folder / "out",
            ]
            row(people, count, correction, *timed_command(*words))


if __name__ == "__main__":
    permutations()
    commands([(100, 5000, "max"), (100, 1000, "tfce"), (5000, 128, "tfce")])
