import numpy as np
import pandas as pd
import pytest

from morphosphere.core import InputError
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.interfaces.nodes.manifold_test import manifold_test
from morphosphere.pipelines.bids.covariate_files import further_tables
from morphosphere.studies.design.declared import is_family, is_site
from morphosphere.studies.design.listing import read_listing
from morphosphere.studies.design.study import Question, read_study
from morphosphere.studies.glm.poor_fit import poor_fits

IDS = [f"sub-{k:02}" for k in range(40)]
PAIR = np.arange(40) // 2
GROUP = np.where(PAIR < 10, "patient", "control")


def _write(path, /, **columns):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"participant_id": IDS} | columns).to_csv(path, sep="\t", index=False)
    return path


def _study(folder, question=Question("group", "group"), **columns):  # noqa: B008
    paths = [f"{k}.gii" for k in range(len(columns.get("participant_id", IDS)))]
    table = _write(folder / "maps.tsv", **{"path": paths, "group": GROUP} | columns)
    return read_study(read_listing(table), question)


def test_which_names_declare_families_and_sites():
    for name in ("family_id", "Family_ID", "FamID", "twin_pair", "Twin Pair No", "rel_family_id"):
        assert is_family(name)
    for name in ("site", "SITE_ID", "scan_site", "Centre", "ScannerSerialNumber", "site_id_l"):
        assert is_site(name)
    for name in ("family_history", "family_income", "zygosity", "lesion_site", "time_in_scanner"):
        assert not is_family(name)
        assert not is_site(name)


@pytest.mark.parametrize(
    ("columns", "units"),
    [
        ({"Family_ID": PAIR}, 20),
        ({"twin_pair": [*PAIR[:20], *["n/a"] * 20]}, 30),
        ({"twin_pair": [*PAIR[:20] + 1, *[0] * 20]}, 30),
        ({"cotwin_id": [IDS[k ^ 1] for k in range(40)]}, 20),
        ({"mother_id": PAIR, "father_id": [0, 1, 1, *range(3, 40)]}, 19),
        ({"family_id": PAIR, "twin_id": np.arange(40) % 2 + 1}, 20),
        ({"twin": ["MZ", "DZ", "no", "yes"] * 10, "siblings": np.arange(40) % 4}, 40),
        ({"family_history": PAIR}, 40),
    ],
)
def test_relatives_are_one_unit(tmp_path, columns, units):
    assert len(set(_study(tmp_path, **columns).units)) == units


def test_a_family_that_is_ignored_modelled_or_shuffled_within_is_no_unit(tmp_path):
    columns = {"family": PAIR, "group": ["a", "b"] * 20}
    for options in ({"ignore_columns": ["Family"]}, {"blocks": "family"}):
        assert _study(tmp_path, Question("group", "group", **options), **columns).unit is None
    assert _study(tmp_path, Question("group + C(family)", "group"), **columns).unit is None
    with pytest.raises(InputError, match="no column 'famly'"):
        _study(tmp_path, Question("group", "group", ignore_columns=["famly"]), **columns)


def test_identical_twins_add_no_evidence(tmp_path, rng):
    values = rng.normal(size=(20, 3))
    columns = {"group": GROUP, "family_id": PAIR, "y": values[PAIR, 0]}
    np.save(tmp_path / "points.npy", values[PAIR])
    columns |= {"index": np.arange(40), "path": "points.npy"}
    both = _write(tmp_path / "both.tsv", **columns)
    one = tmp_path / "one.tsv"
    pd.read_csv(both, sep="\t")[::2].to_csv(one, sep="\t", index=False)
    model = {"out_dir": tmp_path, "formula": "group", "contrast": "group", "permutations": 19}
    t = [
        pd.read_csv(glm_regions(table, columns=["y"], **model).regions, sep="\t").t[0]
        for table in (both, one)
    ]
    f = [manifold_test(table, manifold="euclidean", **model).f for table in (both, one)]
    assert t[0] == pytest.approx(t[1])
    assert f[0] == pytest.approx(f[1])


def test_a_site_that_goes_with_the_group_must_be_modelled_or_ignored(tmp_path):
    site = np.repeat([1, 2, 3, 1, 2, 3], [4, 14, 2, 7, 6, 7])
    for formula in ("group", "group + site"):
        with pytest.raises(InputError, match=r"70% at 2.*Add C\(site\).*--ignore-columns site"):
            _study(tmp_path, Question(formula, "group"), site=site)
    assert not _study(tmp_path, Question("group + C(site)", "group"), site=site).notes
    ignoring = Question("group", "group", ignore_columns=["site"])
    assert "ignored" in _study(tmp_path, ignoring, site=site).notes[0]
    assert not _study(tmp_path, Question("0 + group", "group[patient]"), site="a").notes
    for harmless in (["a", "b"] * 20, ["a"] * 40, ["n/a"] * 40, range(40)):
        assert not _study(tmp_path, site=harmless).notes


def test_a_scanner_matters_to_change_only_if_it_changes(tmp_path):
    visits = {"participant_id": np.array(IDS)[PAIR], "session_id": [1, 2] * 20}
    question = Question("group * session", "group:session")
    assert not _study(tmp_path, question, scanner=GROUP, **visits).notes
    with pytest.raises(InputError, match="column scanner goes with"):
        _study(tmp_path, question, scanner=["old", "new"] * 10 + ["old"] * 20, **visits)


def test_a_mean_change_is_refused_if_the_scanner_changed(tmp_path):
    visits = {"participant_id": np.array(IDS)[PAIR], "session_id": [1, 2] * 20}
    question = Question("1", "1", change="difference")
    assert not _study(tmp_path, question, scanner=GROUP, **visits).notes
    with pytest.raises(InputError, match="changes between the visits of 20 of the 20"):
        _study(tmp_path, question, scanner=["old", "new"] * 20, **visits)


def test_the_app_reads_tables_that_declare_families_or_sites(tmp_path):
    _write(tmp_path / "participants.tsv", group=GROUP)
    sessions = _write(tmp_path / "sessions.tsv", session_id="ses-1", scanner="a")
    twins = _write(tmp_path / "phenotype/twins.tsv", family_id=PAIR)
    _write(tmp_path / "phenotype/scores.tsv", score=PAIR)
    (tmp_path / "phenotype/notes.tsv").write_text("no people here")
    assert further_tables(tmp_path, [], ["group"]) == [sessions, twins]


def test_a_curve_that_the_model_lacks_is_reported(tmp_path, rng):
    age = rng.uniform(20, 80, 40)
    line, bent = (_study(tmp_path, Question(f, "age"), age=age) for f in ("age", "poly(age, 2)"))
    curved = rng.normal(size=(40, 50)) + ((age[:, None] - 50) / 20) ** 2
    curved[3, 4] = np.nan
    assert "Write bs(age, df=3)" in poor_fits(line, curved)[0]
    assert not poor_fits(bent, curved)
    assert (
        sum(bool(poor_fits(line, rng.normal(size=(40, 9)) * age[:, None])) for _ in range(50)) < 7
    )


def test_a_curve_is_tabulated_for_plots(tmp_path, rng):
    age = rng.uniform(20, 80, 40)
    y = 100 - (age - 50) ** 2 / 100 + rng.normal(size=40)
    table = _write(tmp_path / "t.tsv", age=age, y=y)
    model = {"formula": "age + I(age**2)", "contrast": "age", "permutations": 19}
    values = pd.read_csv(
        glm_regions(table, out_dir=tmp_path, columns=["y"], **model).values, sep="\t"
    )
    np.testing.assert_allclose(values.cluster_fitted, np.polyval(np.polyfit(age, y, 2), age), 1e-6)


def test_blocks_deal_with_a_scanner_that_is_the_same_within_them(tmp_path):
    site = np.repeat(["a", "b", "a", "b"], [16, 4, 4, 16])
    question = Question("group", "group", blocks="site")
    assert not _study(tmp_path, question, site=site, scanner=np.where(site == "a", "x", "y")).notes
    with pytest.raises(InputError, match="column scanner goes with group"):
        _study(tmp_path, question, site=site, scanner=GROUP)


def test_a_scanner_may_differ_between_scans_that_have_no_session(tmp_path):
    twice = {"participant_id": IDS[:20] * 2}
    with pytest.raises(InputError, match="column scanner goes with group"):
        _study(tmp_path, **twice, scanner=np.repeat(["old", "new"], 20))
    assert not _study(tmp_path, **twice, scanner=["x", "y"] * 10 + ["y", "x"] * 10).notes
