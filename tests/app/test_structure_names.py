"""The default structures, under the names and numbers of other atlases."""

from pathlib import Path

import numpy as np
import pytest

from morphosphere.io.lookup import ASEG, read_lookup
from morphosphere.pipelines.analyses.subcortex.structures import (
    as_numbered,
    resolve_structures,
    unnamed_defaults,
)
from morphosphere.workflows.subcortex import Structure


def test_all_twelve_are_found_in_the_harvard_oxford_atlas(data):
    table = read_lookup(data / "hoa2/dseg.tsv")
    found = resolve_structures([], table)
    assert (len(found), unnamed_defaults(table), unnamed_defaults(ASEG)) == (12, [], [])
    assert (found["leftHippocampus"], found["rightPallidum"]) == ([20], [14])
    assert resolve_structures(["pallidum"], table) == {"leftPallidum": [13], "rightPallidum": [14]}


@pytest.mark.parametrize(
    ("names", "label", "numbers"),
    [
        (["L_Hipp", "R_Hipp"], "rightHippocampus", [2]),
        (["Caudate nucleus (left)", "Tail of caudate, left"], "leftCaudate", [1]),
        (["Nucleus caudatus R"], "rightCaudate", [1]),
        (["THA-lh", "Left Hypothalamus"], "leftThalamus", [1]),
        (["Left GPe", "Right GPe", "Left GPi"], "leftPallidum", [1, 3]),
        (["Anterior hippocampus", "Posterior hippocampus"], "hippocampus", [1, 2]),
        (
            ["Left Amygdala Anterior", "Left Amygdala", "Left Amygdala Posterior"],
            "leftAmygdala",
            [2],
        ),
    ],
)
def test_other_names(names, label, numbers):
    assert resolve_structures([], dict(enumerate(names, 1)))[label] == numbers


def test_a_part_is_not_taken_for_the_whole_and_what_is_lacking_is_said():
    table = {1: "Left Putamen", 2: "Left GPe", 3: "Left Parahippocampal gyrus"}
    assert resolve_structures([], table) == {"leftPutamen": [1]}
    assert "no hippocampus, amygdala, caudate, rightPutamen, pallidum" in unnamed_defaults(table)[0]


@pytest.mark.parametrize(("labels", "number"), [([0, 9], 9), ([9, 10], 10), ([0, 11], 10)])
def test_freesurfers_second_number_for_the_thalamus(labels, number):
    assert as_numbered(Structure(Path("aseg.mgz"), [10]), np.array(labels)).numbers == [number]
