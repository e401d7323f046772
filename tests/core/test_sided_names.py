import pytest

from morphosphere.core.names import side_and_rest


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("leftHippocampus", ("L", "hippocampus")),
        ("caudate_rh", ("R", "caudate")),
        ("hemi-L_label-thalamus", ("L", "thalamus")),
        ("mean_hemi-R_caudate", ("R", "mean caudate")),
        ("hemi-R", ("R", "")),
        ("brainstem", (None, "brainstem")),
    ],
)
def test_a_name_gives_its_side(name, expected):
    assert side_and_rest(name) == expected
