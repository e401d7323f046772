"""Exclusion lists as people type them, the names of models, and the rule for outliers."""

import numpy as np
import pytest
from scipy import stats

from datasets import write_dataset
from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.quality import Column
from morphosphere.pipelines.bids.exclusions import read_exclusions
from morphosphere.pipelines.group.plan import check_model
from morphosphere.pipelines.group.questions import model_name
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.reports.scan_table import find_outliers
from morphosphere.stats.people import Visit
from morphosphere.studies.design.exclusions import excluded_scans

SCANS = [Visit(person, session) for person in ("01", "02", "03") for session in ("1", "2")]
STUDY = {"cortex": SCANS, "odf": SCANS}
FIRST, SECOND = ["sub-01_ses-1", "sub-01_ses-2"], ["sub-02_ses-1", "sub-02_ses-2"]


@pytest.fixture
def options(tmp_path):
    """For a given text of the list. Person 04 is enrolled, but was never scanned."""
    bids = write_dataset(tmp_path, "participant_id\tage\n01\t20\n02\t30\n03\t50\n04\t60\n")

    def parsed(text, *more):
        (bids / "list.txt").write_bytes(text.encode())
        words = ["group", "--formula", "age", "--contrast", "age", "--exclude", bids / "list.txt"]
        return parse_options(list(map(str, [bids, bids / "out", *words, *more])))

    return parsed


def excluded(options, analysis="cortex"):
    return excluded_scans(read_exclusions(options, STUDY), SCANS, analysis)


@pytest.mark.parametrize(
    "text",
    [
        "sub-01\nsub-02_ses-2\n",
        "\ufeff01\r\n\r\n  SUB-02 ses-2 \r\n04\r\n01\r\n",
        "01\r02_ses-2\r",
        "# subject, session\n'sub-01', 'sub-02_ses-2'",
        "sub-01_ses-1 sub-01 ses-1 ses-2; sub-02_ses-2",
        "participant_id\nsub-01\nsub-02_ses-2\n",
        "Left out\nSubject ID;Session;Rater\n01;;A\n02;2;B\n",
        '"participant","session","analysis"\n"01","all","all"\n"02","ses-2","Cortex"\n03,,odf\n',
        "id\tsession_id\texclude\n01\tn/a\tTRUE\n02\t1\tno\n02\t2\tx\n03\t1\t\n",
    ],
)
def test_every_spelling_gives_the_same_scans(text, options):
    assert excluded(options(text)) == dict.fromkeys([*FIRST, SECOND[1]], "")


@pytest.mark.parametrize("text", ["\n", "# nobody yet\n", "participant_id\treason\n"])
def test_an_empty_list_excludes_nobody(text, options):
    assert excluded(options(text)) == {}


@pytest.mark.parametrize(
    "text",
    [
        "sub-01 # -2 mm, moved",
        "sub-01: -2 mm,\x1b moved",
        "participant_id\tComment\nsub-01\t'-2 mm, moved\n",
    ],
)
def test_reasons_are_kept(text, options):
    assert excluded(options(text)) == dict.fromkeys(FIRST, "-2 mm, moved")


def test_a_label_copied_from_a_message_keeps_its_analysis(options):
    given = options("sub-01_desc-odf\nsub-02_ses-2_desc-odf\n")
    assert (list(excluded(given, "odf")), excluded(given, "cortex")) == ([*FIRST, SECOND[1]], {})


def test_a_row_may_be_for_some_analyses_only(options):
    given = options("participant_id\tanalysis\n01\todf\n02\tcortex and subcortex\n")
    assert (list(excluded(given, "odf")), list(excluded(given, "cortex"))) == (FIRST, SECOND)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sub-01\n2\n", r"'2' \(list.txt line 2; did you mean sub-02\?\)"),
        ("", "list.txt is empty"),
        ("sub-01: moved, sub-02: cyst\n", "a line of its own"),
        ("sub-01 moved\n", "'moved'.*put # before a reason"),
        ("sub-01: moved, subject\nsub-09\n", "'09'"),
        ("sub-01\t2\n", "2 may be a person or a session"),
        ("sub-01_ses-3\n", "sub-01 has no session '3'. Their sessions are ses-1, ses-2"),
        ("participant_id\tanalysis\n01\tcortx\n", "line 2: analysis must be"),
        ("participant_id\trating\n01\tpass\n02\tfail\n", "rating seems to hold verdicts"),
        ("participant_id\tqc\n01\tpass\n02\tfail\n03\tmaybe\n", "qc seems to hold verdicts"),
        ("participant_id\tstatus\n01\tunusable\n02\tok\n", "status seems to hold verdicts"),
        ("participant_id\twave\n01\tses-1\n", "wave seems to hold sessions"),
        ("participant_id\tpipeline\n01\todf\n", "pipeline seems to hold analyses"),
        ("participant_id\texclude\n01\tmaybe\n", "must be yes or no"),
        ("participant_id\treason\n\tmoved\n", "line 2: the person's ID is missing"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(text, message, options):
    with pytest.raises(InputError, match=message):
        excluded(options(text))


def test_a_session_is_refused_where_one_analysis_knows_no_sessions(options):
    study = STUDY | {"cortex": [Visit("01")]}
    with pytest.raises(InputError, match="the cortex result of sub-01 names no session"):
        read_exclusions(options("sub-01_ses-1"), study)
    assert len(read_exclusions(options("id,session,analysis\n01,1,odf"), study)) == 1


def test_names_follow_the_excluded_scans_and_stored_names_stay(options):
    given = options("#")
    names = [
        model_name("cortex", "thickness", given, labels)
        for labels in ([], FIRST, SECOND, FIRST[::-1])
    ]
    assert len(set(names)) == 3
    assert names[1] == names[3]
    # As release 0.2.0 named them.
    assert names[0] == "thicknessAge7055f9"
    assert model_name("subcortex", "displacement", given, []) == "displacementAge25dc87"


def test_a_model_is_checked_before_any_scan_is_processed(options):
    check_model(options("#"), STUDY)
    with pytest.raises(InputError, match="agge"):
        check_model(options("#", "--formula", "age + agge"), STUDY)
    with pytest.raises(InputError, match="age"):
        check_model(options("01 02"), STUDY)


def test_outliers_are_the_modified_z_scores_beyond_the_limit(rng):
    values = np.r_[rng.standard_t(3, 500), np.nan]
    z = (values - np.nanmedian(values)) / stats.median_abs_deviation(values[:-1], scale="normal")
    for bad, expected in {"either": abs(z) > 3.5, "low": z < -3.5, "high": z > 3.5}.items():
        scores = find_outliers(values, Column("x", "x", 3, bad)).scores
        assert expected.any()
        np.testing.assert_allclose(scores, np.where(expected, z, 0), rtol=1e-4)


def test_a_trifle_among_equal_values_is_no_outlier():
    scores = find_outliers(np.r_[np.full(20, 2000.0), 2005, 1000], Column("b", "b", 0)).scores
    assert np.flatnonzero(scores).tolist() == [21]


def test_a_filter_enters_a_models_name_if_it_chooses_among_results(options, tmp_path):
    def name(analysis, text):
        (tmp_path / "filter.json").write_text(text)
        given = options("\n", "--bids-filter-file", tmp_path / "filter.json")
        return model_name(analysis, "x", given, [])

    plain = model_name("cortex", "x", options("\n"), [])
    assert name("cortex", '{"t1w": {"run": 1}, "dwi": {"session": "1"}}') == plain
    sessions = {name("cortex", f'{{"t1w": {{"session": "{s}"}}}}') for s in "12"}
    series = {name("odf", f'{{"dwi": {{"acquisition": "{a}"}}}}') for a in "ab"}
    assert len({plain, *sessions, *series}) == 5
