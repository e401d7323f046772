import pytest

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from scans import real_scan


@pytest.fixture(scope="session")
def hardi(data):
    return real_scan(data, "hardi") | {"mask": data / "dwi/hardi_mask.nii.gz"}


@pytest.fixture(scope="session")
def hardi_fits(hardi, tmp_path_factory):
    """``harmonics`` is csd as release 0.2.0 fitted it."""
    settings = {model: {"model": model} for model in ("csa", "csd")}
    settings["harmonics"] = {"model": "csd", "deconvolution": "harmonics"}
    return {
        name: execute(odf, out_dir=tmp_path_factory.mktemp(name), **own, **hardi)
        for name, own in settings.items()
    }
