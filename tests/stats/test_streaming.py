"""A study that is kept in a file gives what it gives in memory, in memory that stays small."""

import shutil
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.io import read_map, write_map, write_surface, write_table
from morphosphere.stats import Domain, StoredStack, fit, null, permutation_test, stack
from morphosphere.studies.glm import reading


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """With limits so low that small studies have many runs, bands, parts and rounds."""
    monkeypatch.setattr(stack, "_RUN_VALUES", 5000)
    monkeypatch.setattr(stack, "_BAND_VALUES", 1500)
    monkeypatch.setattr(fit, "_BLOCK_VALUES", 2000)
    monkeypatch.setattr(null, "_ROUND_BYTES", 300_000)
    with (tmp_path / "scratch").open("w+b") as file:
        yield file


@pytest.mark.parametrize("seed", range(8))
def test_a_file_gives_back_what_was_put_in(scratch, seed):
    rng = np.random.default_rng(seed)
    values = rng.random(rng.integers(1, (90, 200, 4)), np.float32)
    values[values < 0.05] = np.nan
    stored = StoredStack(values, values.shape, scratch)
    elements = rng.integers(values.shape[1], size=7)
    kept = [stored.keep(part) for part in (values[:1], values[:, :0], values[::2])]
    np.testing.assert_array_equal(stored.columns(elements), values[:, elements])
    np.testing.assert_array_equal(np.vstack(list(stored.bands())), values)
    np.testing.assert_array_equal(stored.missing, np.isnan(values).any(axis=2).sum(axis=0))
    np.testing.assert_array_equal(kept[2](), values[::2])


@pytest.mark.parametrize(
    ("components", "options"),
    [
        (1, {}),
        (1, {"variance": "equal"}),
        (1, {"corrections": ["cluster-mass"]}),
        (1, {"people": np.arange(41) // 2}),
        (1, {"blocks": np.arange(41) // 14}),
        (3, {}),
    ],
)
def test_every_result_is_the_same_from_a_file(scratch, rng, monkeypatch, components, options):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    mesh, design = icosphere(3), np.c_[np.ones(41), rng.normal(size=(41, 2))]
    values = rng.standard_normal((41, mesh.n_vertices, components), np.float32)
    values[:, :40] += design[:, 1, None, None]
    values[:, 200:500], values[3, 20:30], values[:, 600] = np.nan, np.nan, 1
    options = options | {"permutations": 300, "domain": Domain.of_mesh(mesh)}
    here, there = (
        permutation_test(data, design, 1, **options)
        for data in (values, StoredStack(values, values.shape, scratch))
    )
    assert (here.p_fwe[:40] <= 0.05).mean() > 0.5
    for name in ("tested", "counts", "wald", "effect", "p_uncorrected", "p_fdr", "null_maxima"):
        np.testing.assert_array_equal(getattr(there, name), getattr(here, name))
    for name, found in here.corrected.items():
        np.testing.assert_array_equal(there.corrected[name].p, found.p)


def test_memory_stays_far_below_the_size_of_the_study(scratch, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(stack, "_RUN_VALUES", 2**18)
    monkeypatch.setattr(fit, "_BLOCK_VALUES", 2**15)
    shape, design = (600, 20_000, 1), np.c_[np.ones(600), np.arange(600) % 2]
    rows = (np.random.default_rng(k).standard_normal(shape[1:], np.float32) for k in range(600))
    permutation_test(np.random.default_rng(0).random((600, 2)), design, 1, permutations=1)
    tracemalloc.start()
    try:
        test = permutation_test(
            stored := StoredStack(rows, shape, scratch), design, 1, permutations=20
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.25 * 4 * np.prod(shape)
    some = stored.columns(elements := np.array([0, 9999, 19_999]))[..., 0].astype(float)
    np.testing.assert_allclose(test.effect[elements], some[1::2].mean(0) - some[::2].mean(0))


@pytest.fixture
def maps(tmp_path, rng):
    mesh, rows = icosphere(3), []
    values = rng.standard_normal((30, mesh.n_vertices), np.float32)
    values[1::2, mesh.vertices[:, 2] > 0.8] += 3
    values[4, :50] = np.nan
    for k, own in enumerate(values):
        rows.append([k, write_map(tmp_path / f"{k}.func.gii", own).name, "ab"[k % 2], 20 + k])
    table = write_table(tmp_path / "maps.tsv", ["participant_id", "path", "group", "age"], rows)
    surface = write_surface(tmp_path / "mesh.surf.gii", mesh.with_vertices(50 * mesh.vertices))
    return values, {"table": table, "mesh": surface, "contrast": "group", "permutations": 100}


def test_glm_writes_the_same_files_and_leaves_no_other(maps, tmp_path, scratch, monkeypatch):
    written = []
    for most in (reading.MOST_VALUES_IN_MEMORY, 0):
        monkeypatch.setattr(reading, "MOST_VALUES_IN_MEMORY", most)
        (out := tmp_path / str(most)).mkdir()
        found = glm(out_dir=out, formula="group + age", correction="rft", **maps[1])
        written.append({path.name: path.read_bytes() for path in out.iterdir()})
    assert "4 (50)" in found.coverage_warning
    assert written[0] == written[1]
    found = glm(out_dir=out, formula="group", variance="equal", **maps[1])
    expected = stats.ttest_ind(maps[0][1::2], maps[0][::2], nan_policy="omit").statistic
    np.testing.assert_allclose(read_map(found.t), expected, atol=1e-5)  # The maps have 32 bits.


def test_a_full_disk_is_named_before_the_maps_are_read(maps, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_VALUES_IN_MEMORY", 0)
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(InputError, match="GB of scratch space"):
        glm(out_dir=tmp_path, formula="group", **maps[1])


def test_thousands_of_pairs_are_refused_as_blocks_and_tested_as_units(rng):
    pair, design = np.arange(20_000) // 2, np.c_[np.ones(20_000), np.arange(20_000) % 2]
    values = rng.normal(size=(20_000, 2)) + rng.normal(size=(10_000, 1))[pair]
    with pytest.raises(InputError, match="--whole-blocks"):
        permutation_test(values, design, 1, blocks=pair)
    test = permutation_test(values, design, 1, people=pair, permutations=1)
    np.testing.assert_allclose(test.t, stats.ttest_rel(values[1::2], values[::2])[0], rtol=1e-3)
