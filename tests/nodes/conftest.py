import pytest

from node_examples import AREAS


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Inputs for every node, in a folder whose name has a space and a non-ASCII letter."""
    folder = tmp_path_factory.mktemp("inputs") / "sujet é 1"
    folder.mkdir()
    return {name: path for area in AREAS for name, path in area.write_inputs(folder).items()}
