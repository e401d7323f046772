"""nilearn, the tfce package and MNE."""

from pathlib import Path

import numpy as np

from peers.meshes import read_mesh, write_arrays


def read_cohort(table):
    """Maps, groups and covariates."""
    import nibabel

    cells = np.loadtxt(table, str, skiprows=1)
    maps = np.array(
        [nibabel.load(table.with_name(name)).agg_data() for name in cells[:, 0].tolist()], float
    )
    return maps, cells[:, 1].astype(float), cells[:, 2:].astype(float)


def adjacency(mesh):
    from scipy import sparse

    faces = read_mesh(mesh)[1]
    return sparse.csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())))


def nilearn_test(clock, table, mesh, permutations, enhanced=False, **_):
    """nilearn enhances only volumes, so the package gets as many maps as there are permutations."""
    from nilearn.mass_univariate import permuted_ols

    maps, group, covariates = read_cohort(Path(table))
    if enhanced:
        import tfce

        neighbours, null = adjacency(mesh), np.float32(maps[np.arange(100) % len(maps)]).T

    def test(count):
        if enhanced:
            tfce.tfce(null[:, :count], adjacency=neighbours, E=1.0)
        return permuted_ols(group[:, None], maps, covariates, n_perm=count, random_state=0)

    found = clock.in_part(test, 100, permutations, "permutations")
    write_arrays("test", found["t"][0], found["logp_max_t"][0])


def mne_test(clock, table, mesh, permutations, step, **_):
    import mne

    maps, group, _ = read_cohort(Path(table))
    options = {"stat_fun": mne.stats.ttest_ind_no_p, "adjacency": adjacency(mesh).tocoo(), "rng": 0}

    def test(count):
        groups, heights = [maps[group == 0], maps[group == 1]], {"start": 0, "step": step}
        return mne.stats.permutation_cluster_test(
            groups, heights | {"e_power": 1}, count, verbose="error", **options
        )

    t, _, p, _ = clock.in_part(test, 16, permutations, "permutations")
    write_arrays("test", t, p)
