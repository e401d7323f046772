import pytest

from datasets import morphosphere, write_dataset, write_subject
from morphosphere.pipelines.cli import main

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


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return what it printed."""

    def call(*words, status=0):
        ended, printed = main(list(map(str, words))), "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return call
