import pytest

from datasets import morphosphere, write_dataset, write_subject

SECRET = "token-that-must-not-be-stored"


@pytest.fixture(scope="session")
def one_subject(tmp_path_factory):
    """A folder with bids/ and its processed out/, under an awkward path."""
    folder = tmp_path_factory.mktemp("one") / "étude 1"
    write_subject(write_dataset(folder / "bids") / "derivatives/freesurfer/sub-01")
    arguments = (folder / "bids", folder / "out", "participant", "--density", "10k")
    morphosphere(*arguments, SOME_PASSWORD=SECRET)
    return folder


@pytest.fixture
def secret():
    return SECRET
