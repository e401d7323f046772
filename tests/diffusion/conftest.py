import pytest

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from scans import real_scan


@pytest.fixture(scope="session")
def hardi(data):
    return real_scan(data, "hardi") | {"mask": data / "dwi/hardi_mask.nii.gz"}


@pytest.fixture(scope="session")
def hardi_fits(hardi, tmp_path_factory):
    return {
        model: execute(odf, out_dir=tmp_path_factory.mktemp(model), model=model, **hardi)
        for model in ("csa", "csd")
    }
