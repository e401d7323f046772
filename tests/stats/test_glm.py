"""The glm nodes on vertices, voxels and regions."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.multivariate.manova import MANOVA

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Labels, Region
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.io import read_map, write_labels, write_map, write_surface

BALL = icosphere(2).with_vertices(50 * icosphere(2).vertices)
AFFINE = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -5], [0, 0, 3, 1], [0, 0, 0, 1]])
GROUPS = {"formula": "group", "contrast": "group", "permutations": 199}


def tsv(path, /, **columns):
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"participant_id": str})


def maps_table(folder, maps, **columns):
    names = [write_map(folder / f"{k:02}.func.gii", one).name for k, one in enumerate(maps)]
    mesh = write_surface(folder / "ball.surf.gii", BALL)
    return {
        "table": tsv(folder / "maps.tsv", path=names, **columns),
        "mesh": mesh,
        "out_dir": folder,
    }


@pytest.fixture
def images(tmp_path, rng):
    """Vectors with a NaN border; group b differs in one corner. One has another axis order."""
    group, values = np.arange(20) % 2, rng.normal(size=(20, 6, 5, 4, 3)).astype(np.float32)
    values[group == 1, 1:3, :2, :2, 2] += 6
    values[:, 0] = np.nan
    for k, one in enumerate(values):
        image = nib.Nifti1Image(one, AFFINE)
        nib.save(
            image.as_reoriented([[1, -1], [0, 1], [2, 1]]) if k == 5 else image,
            tmp_path / f"{k:02}.nii.gz",
        )
    names = [f"{k:02}.nii.gz" for k in range(20)]
    return tsv(tmp_path / "maps.tsv", path=names, group=np.array(["a", "b"])[group]), values, group


def test_vectors_in_voxels_get_hotellings_test(images, tmp_path):
    table, values, group = images
    nib.save(nib.Nifti1Image(np.full((6, 5, 4), 17, np.int16), AFFINE), tmp_path / "atlas.nii")
    lookup = tsv(tmp_path / "dseg.tsv", index=[17], name=["hippocampus"])
    named = {"labels": tmp_path / "atlas.nii", "lookup": lookup}
    found = glm(table, out_dir=tmp_path, correction="cluster-mass", **named, **GROUPS)
    f, p, effect = (
        nib.load(path).get_fdata() for path in (found.f, found.p_corrected, found.effect)
    )
    manova = MANOVA(values[:, 3, 1, 2].astype(float), np.c_[np.ones(20), group]).mv_test()
    assert f[3, 1, 2] == pytest.approx(manova.results["x1"]["stat"]["F Value"].iloc[2], rel=1e-6)
    np.testing.assert_allclose(effect[1:], (values[1::2] - values[::2]).mean(axis=0)[1:], atol=1e-5)
    np.testing.assert_array_equal(nib.load(found.f).affine, AFFINE)
    assert (p[0] == 1).all()
    assert (p[1:3, :2, :2] <= 0.05).all()
    (cluster,) = read(found.peaks).itertuples()
    assert (cluster.voxels, cluster.volume_mm3, cluster.name) == (
        8,
        pytest.approx(96),
        "hippocampus",
    )
    assert (cluster.x, cluster.f) == (10 - 2 * cluster.i, pytest.approx(f.max()))


def test_a_mask_limits_the_voxels_and_another_grid_is_refused(images, tmp_path):
    mask = np.zeros((6, 5, 4), np.uint8)
    mask[:2] = 1
    nib.save(nib.Nifti1Image(mask, AFFINE), tmp_path / "mask.nii")
    found = glm(images[0], out_dir=tmp_path, mask=tmp_path / "mask.nii", **GROUPS)
    assert nib.load(found.tested).get_fdata().sum() == 20
    for values, affine, message in [
        (images[1][3], np.eye(4), r"03.nii.gz.* is not on the grid of 00.nii.gz"),
        (images[1][3, ..., :2], AFFINE, "03.nii.gz holds 2 values at each place"),
    ]:
        nib.save(nib.Nifti1Image(values, affine), tmp_path / "03.nii.gz")
        with pytest.raises(InputError, match=message):
            glm(images[0], out_dir=tmp_path, **GROUPS)


def test_a_cluster_has_its_area_peak_name_and_tidy_values(tmp_path, rng):
    cap, group, age = BALL.vertices[:, 2] > 35, np.arange(24) % 2, rng.normal(50, 9, 24)
    maps = rng.normal(size=(24, 162)) - 5 * np.outer(group, cap) + 0.1 * age[:, None]
    regions = {0: Region("south", (0, 0, 0, 1)), 1: Region("north", (1, 0, 0, 1))}
    labels = write_labels(tmp_path / "a.label.gii", Labels(1 * (BALL.vertices[:, 2] > 0), regions))
    given = maps_table(tmp_path, maps, group=group, age=age)
    found = glm(**given, labels=labels, **GROUPS | {"formula": "group + age"}, variance="equal")
    peak, values = next(read(found.peaks).itertuples()), read(found.values).query("cluster == 1")
    assert (peak.name, peak.covers, peak.vertices) == ("north", "north 100%", cap.sum())
    assert peak.area_mm2 == pytest.approx(BALL.vertex_areas[cap].sum())
    fit = smf.ols("y ~ group + age", read(given["table"]).assign(y=maps[:, peak.vertex])).fit()
    np.testing.assert_allclose(
        [peak.effect_low, peak.effect_high], fit.conf_int().loc["group"], 1e-6
    )
    means = np.average(maps[:, cap], axis=1, weights=BALL.vertex_areas[cap])
    np.testing.assert_allclose(values.cluster_value, means, atol=1e-5)
    assert abs(smf.ols("cluster_adjusted ~ group + age", values).fit().params["age"]) < 1e-6


@pytest.fixture
def longitudinal(tmp_path, rng):
    """Twelve people with three visits, whose labels sort the wrong way; and one who came once."""
    years = np.cumsum(rng.uniform(0.5, 2, (13, 3)), axis=1).round(2)
    areas = np.exp(rng.normal(0, 0.02, (13, 3, 162)) - 0.03 * years[..., None]).astype(np.float32)
    columns = {
        "participant_id": np.repeat([f"{k:02}" for k in range(13)], 3)[:37],
        "session_id": (["pre", "mid", "end"] * 13)[:37],
        "years": years.ravel()[:37],
    }
    return maps_table(tmp_path, areas.reshape(-1, 162)[:37], **columns), years[:12], areas[:12]


@pytest.mark.parametrize("change", ["difference", "rate", "relative-rate", "dilatation-rate"])
def test_change_runs_forward_in_time(change, longitudinal):
    given, years, areas = longitudinal
    found = glm(**given, formula="1", contrast="1", change=change, time="years", permutations=9)
    measured = {"relative-rate": np.log(areas), "dilatation-rate": np.log1p(areas)}.get(
        change, areas
    )
    own = [np.polyfit(x, y, 1)[0] for x, y in zip(years, measured, strict=True)]
    own = areas[:, 2] - areas[:, 0] if change == "difference" else own
    np.testing.assert_allclose(read_map(found.t), stats.ttest_1samp(own, 0).statistic, rtol=1e-4)
    assert found.left_out == "12 has no second visit to measure change by"
    assert read(found.visits).query(
        "participant_id == '00' and cluster == 0"
    ).session_id.tolist() == ["pre", "mid", "end"]


def test_the_alphabet_never_orders_visits(longitudinal):
    with pytest.raises(InputError, match=r"sessions \(end, mid, pre\) do not say which"):
        glm(**longitudinal[0], formula="1", contrast="1", change="difference")


def test_visits_enter_a_model_with_people_as_the_units(longitudinal):
    found = glm(
        **longitudinal[0], formula="elapsed", contrast="elapsed", time="years", permutations=9
    )
    summary = json.loads(found.model.read_text())
    assert (found.people, summary["Scans"], summary["Variance"]) == (13, 37, "unequal")
    assert summary["DegreesOfFreedom"] < 12
    assert read_map(found.effect).mean() == pytest.approx(-0.028, abs=0.002)


def test_session_tables_come_before_the_table_of_people(tmp_path, rng):
    values, ids = rng.normal(size=(12, 2)), [f"sub-{k // 2}_ses-{k % 2}" for k in range(12)]
    table = tsv(
        tmp_path / "aparc.tsv", **{"lh.aparc.thickness": ids}, a=values[:, 0], b=values[:, 1]
    )
    people = tsv(tmp_path / "participants.tsv", participant_id=range(6), age=99, sex=list("FMFMFM"))
    sessions = [
        tsv(
            tmp_path / f"sub-{k}_sessions.tsv",
            session_id=["ses-1", "ses-0"],
            age=[21 + k * k, 20 + k * k],
        )
        for k in range(6)
    ]
    scores = tsv(
        tmp_path / "iq.tsv",
        participant_id=[f"sub-{k}" for k in range(5)],
        iq=[90, 120, 95, 100, 130],
    )
    given = {"out_dir": tmp_path, "columns": ["*"], "id_column": "lh.aparc.thickness"}
    given |= {"covariates": people, "phenotypes": [*sessions, scores], "permutations": 9}
    found = glm_regions(table, formula="age + iq", contrast="age", **given)
    design = read(found.design)
    np.testing.assert_array_equal(design.age, 20 + design.person**2 + design.session)
    assert found.left_out == "5_ses-0 has no value for iq; 5_ses-1 has no value for iq"
    paired = read(glm_regions(table, formula="session", contrast="session", **given).regions)
    np.testing.assert_allclose(paired.t, stats.ttest_rel(values[1::2], values[::2]).statistic, 1e-6)


def test_each_scans_table_of_regions_is_matched_by_name(tmp_path, rng):
    values, names = rng.normal(size=(10, 3)), np.array(["front", "back", "side"])
    for k, own in enumerate(values):
        order = rng.permutation(3)
        tsv(tmp_path / f"{k}.tsv", name=names[order], thickness_mean=own[order])
    table = tsv(tmp_path / "maps.tsv", path=[f"{k}.tsv" for k in range(10)], group=list("ab") * 5)
    given = {"out_dir": tmp_path, "columns": ["thickness_mean"], **GROUPS}
    found = read(glm(table, **given).regions).set_index("name").t[names]
    np.testing.assert_allclose(found, stats.ttest_ind(values[1::2], values[::2]).statistic, 1e-6)
    with pytest.raises(InputError, match="regions have no neighbours"):
        glm(table, correction="tfce", **given)


def test_families_count_once_as_whole_blocks(tmp_path, rng):
    maps, family = rng.normal(size=(16, 162)), np.arange(16) // 2
    given = maps_table(tmp_path, maps, family=family, group=family % 2) | GROUPS
    means = maps.reshape(8, 2, -1).mean(axis=1)
    t = read_map(glm(**given, blocks="family", whole_blocks=True).t)
    np.testing.assert_allclose(t, stats.ttest_ind(means[1::2], means[::2]).statistic, atol=1e-4)
    with pytest.raises(InputError, match="Take whole blocks"):
        glm(**given, blocks="family")


@pytest.mark.parametrize("ids", ["ID", "subject", "RID"])
def test_a_slip_between_a_persons_rows_is_no_change_within_them(ids, tmp_path, rng):
    group = np.array(list("aaaaaabbbbbb"))
    columns = {ids: np.arange(12) // 2, "group": group}
    assert glm(**maps_table(tmp_path, rng.normal(size=(12, 162)), **columns), **GROUPS).people == 6
    group[1] = "b"
    with pytest.raises(InputError, match="0 has more than one row, and they disagree on group"):
        glm(**maps_table(tmp_path, rng.normal(size=(12, 162)), **columns), **GROUPS)


def test_the_finding_gives_direction_place_and_size_with_their_signs(tmp_path, rng):
    cap, sex = BALL.vertices[:, 2] > 35, 1 + np.arange(30) % 2
    maps = rng.normal(size=(30, 162)) - 5 * np.outer(sex, cap)
    maps[3, cap] = np.nan
    given = maps_table(tmp_path, maps, sex=sex, age=rng.normal(50, 9, 30), dose=np.arange(30) % 3)
    found = glm(**given, formula="sex", contrast="sex", permutations=199)
    peak = next(read(found.peaks).itertuples())
    difference = np.nanmean(maps[1::2, peak.vertex]) - maps[::2, peak.vertex].mean()
    assert (found.largest_t, found.largest_f) == (pytest.approx(peak.t), None)
    assert max(found.largest_t, found.largest_effect, found.largest_effect_size) < 0
    assert found.finding.startswith(f"In {cap.sum()} of 162 vertices (")
    assert "sex 2 is lower than 1" in found.finding
    assert f"({round(peak.x)}, {round(peak.y)}, {round(peak.z)}) mm in " in found.finding
    assert f"the effect is {difference:.3g} [" in found.finding
    np.testing.assert_array_equal(nib.load(found.counts).agg_data(), 30 - cap)
    found = glm(**given, formula="sex + C(dose)", contrast="dose", permutations=199)
    assert (found.largest_t, found.largest_f > 0) == (None, True)
    assert found.finding.startswith("Nothing is significant for dose among 162 vertices")
