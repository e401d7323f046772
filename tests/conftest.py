import os
import shutil
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker ends long after the other.

    The container's warm-up may not store what it compiles, so it follows the tests that do.
    """
    slow = ("nodes", "tutorials", "app", "segmentation", "cluster", "stats", "containers")
    places = {folder: place for place, folder in enumerate(slow)}
    top = Path(__file__).parent
    items.sort(key=lambda item: places.get(item.path.relative_to(top).parts[0], len(slow)))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Files that share costly fixtures go to one worker, so that these are made once."""
    from xdist.scheduler import LoadFileScheduling

    class SharingFixtures(LoadFileScheduling):
        def _split_scope(self, nodeid):
            shared = (f for f in ("tests/nodes/", "tests/app/reports/") if nodeid.startswith(f))
            return next(shared, super()._split_scope(nodeid))

    return SharingFixtures(config, log) if config.getvalue("dist") == "loadfile" else None


def _missing(what):
    """A missing resource skips the test, except in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is required in CI")
    pytest.skip(f"{what} is not available")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not SHARED.is_dir():
        _missing("../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def wb_command():
    return shutil.which("wb_command") or _missing("wb_command")


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or _missing("chromium")


@pytest.fixture(scope="session")
def mrtrix():
    """The folder of MRtrix's programs."""
    return Path(shutil.which("dwi2fod") or _missing("mrtrix3")).parent


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)


@pytest.fixture(scope="session", autouse=True)
def no_templates(tmp_path_factory):
    """No test may depend on the TemplateFlow folder of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEMPLATEFLOW_HOME", str(tmp_path_factory.mktemp("no-templates")))
        yield


@pytest.fixture
def templateflow(data, tmp_path, monkeypatch):
    """The real fsLR and Desikan files, under the names that TemplateFlow gives them."""
    from templateflow_folder import lay_out

    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(home := lay_out(tmp_path / "templateflow", data)))
    return home
