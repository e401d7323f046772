"""Rows of one person, and columns that two tables share."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphosphere.core import InputError
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.plot_clusters import plot_clusters

PERSON, VISIT = np.divmod(np.arange(24), 2)
VALUES = np.random.default_rng(0).normal(size=24)
MEANS = VALUES.reshape(12, 2).mean(axis=1)
CODES = [f"P{person}" for person in PERSON]


@pytest.fixture
def run(tmp_path):
    def run(columns, formula="group", **options):
        columns = {"path": [f"{k}.tsv" for k in range(24)], "group": PERSON % 2} | columns
        for name, value in zip(columns["path"], VALUES, strict=True):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(f"name\tv\nfront\t{value}\n")
        pd.DataFrame(columns).to_csv(table := tmp_path / "maps.tsv", sep="\t", index=False)
        model = {"formula": formula, "contrast": formula, "permutations": 9}
        return glm(table, out_dir=tmp_path, columns=["v"], **model, **options)

    return run


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize(
    "columns",
    [
        *({name: CODES} for name in ("patient", "Subject ID", "record_id", "fsid-base")),
        {"subj": range(24), "PatientID": CODES},
        {"participant_id": [f"sub-{p}_run-{v}" for p, v in zip(PERSON, VISIT, strict=True)]},
        {"subject": [f"scan{k}.long.{code}" for k, code in enumerate(CODES)]},
        {"path": [f"scan{k}.long.{code}/a.tsv" for k, code in enumerate(CODES)]},
    ],
)
def test_a_persons_rows_count_once_however_they_are_named(columns, run):
    t = read(run(columns).regions).t[0]
    assert t == pytest.approx(stats.ttest_ind(MEANS[1::2], MEANS[::2]).statistic)


def test_one_path_without_a_label_leaves_the_other_people_whole(run):
    paths = [f"sub-{p}_{v}.tsv" for p, v in zip(PERSON, VISIT, strict=True)]
    assert run({"path": ["pilot.tsv", *paths[1:]]}).people == 13


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"mouse": [*CODES[:-1], "P12"]}, "column mouse repeats"),
        ({"case": PERSON}, "column case repeats"),
        ({"OASIS ID": [*PERSON[:-1], 12]}, "column OASIS ID repeats"),
        ({"visit": VISIT}, "several sessions"),
        ({"path": [f"{k}_ses-{k % 2}.tsv" for k in range(24)]}, "several sessions"),
        ({"subject": ["p0", *CODES[1:]]}, "line 3: the IDs P0 and p0"),
    ],
)
def test_signs_of_repeated_people_are_never_passed_over(columns, message, run):
    with pytest.raises(InputError, match=message):
        run(columns)


def test_ages_sites_and_a_column_of_patients_are_no_ids(run, rng):
    columns = {"age": rng.integers(20, 35, 24), "site": list("abc") * 8, "patient": PERSON % 2}
    t = read(run(columns).regions).t[0]
    assert t == pytest.approx(stats.ttest_ind(*(VALUES[k == PERSON % 2] for k in (1, 0))).statistic)


def test_a_table_of_people_never_hides_the_scans_own_column(run, tmp_path):
    people = tmp_path / "participants.tsv"
    people.write_text("participant_id\tage\n" + "".join(f"{k}\t{20 + k}\n" for k in range(12)))
    scans = {"participant_id": PERSON, "session_id": VISIT}
    design = read(run(scans | {"age": 20 + PERSON + 5 * VISIT}, "age", covariates=people).design)
    np.testing.assert_array_equal(design.age, 20 + design.person + 5 * design.session)
    with pytest.raises(InputError, match="0 has more than one row, and they disagree on age"):
        run(scans | {"age": 21 + PERSON}, "age", covariates=people)


def test_variables_keep_their_values_beside_the_tables_own_columns(run, tmp_path):
    kinds = np.array(["early", "late"])[PERSON % 2]
    found = run({"subject": PERSON, "session_id": VISIT, "cluster": kinds}, "cluster")
    values = read(found.values)
    assert list(values.cluster_variable) == list(kinds[2 * values.participant_id])
    assert plot_clusters(found.model, found.values, visits=found.visits, out_dir=tmp_path).scatter
    design = read(run({"subject": PERSON, "scans": 3 + PERSON}, "scans").design)
    assert (set(design.scans), set(design.scans_variable - design.person)) == ({2}, {3})
