"""fsLR against Workbench, and TemplateFlow's folder against its client."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from zipfile import ZipFile

import nibabel
import numpy as np
import pytest

from datasets import workbench_information
from morphosphere.core import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.interfaces.nodes.export_cifti import export_cifti
from morphosphere.interfaces.nodes.resample import resample
from morphosphere.interfaces.nodes.resample_labels import resample_labels
from morphosphere.io import (
    read_labels,
    read_map,
    read_sphere,
    read_surface,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.io import templateflow as folder
from morphosphere.pipelines.cli import main


def test_a_map_on_fslr_is_workbenchs(data, templateflow, wb_command, tmp_path):
    def workbench(*words):
        subprocess.run([wb_command, *words], check=True, cwd=tmp_path)

    surf = data / "freesurfer/sub-ecog/surf"
    white, pial = (read_surface(surf / f"rh.{name}") for name in ("white", "pial"))
    middle = Mesh((white.vertices + pial.vertices) / 2, white.faces)
    write_surface(tmp_path / "middle.surf.gii", middle, "R")
    sphere = write_sphere(tmp_path / "reg.surf.gii", read_sphere(surf / "rh.sphere.reg"), "R")
    curv = write_map(tmp_path / "x.shape.gii", read_map(surf / "rh.curv"), "R")
    areas = write_map(tmp_path / "area.shape.gii", white.vertex_areas, "R")
    spheres = (sphere, folder.fslr_sphere().file("R"))
    workbench("-surface-resample", "middle.surf.gii", *spheres, "BARYCENTRIC", "32k.surf.gii")
    weights = ("-area-surfs", "middle.surf.gii", "32k.surf.gii")
    workbench("-metric-resample", curv, *spheres, "ADAP_BARY_AREA", "wb.shape.gii", *weights)
    ours = resample(curv, sphere, space="fsLR", areas=areas, out_dir=tmp_path).resampled
    assert np.corrcoef(read_map(ours), read_map(tmp_path / "wb.shape.gii"))[0, 1] > 0.995


@pytest.mark.parametrize("hemi", "LR")
def test_fslr_regions_and_spheres_lead_to_the_same_places_on_fsaverage(
    hemi, data, templateflow, tmp_path
):
    """The shared Desikan atlas was carried to fsLR by others, from fsaverage's."""

    def names(path):
        labels = read_labels(path)
        return np.array([labels.regions.get(key, "?")[0] for key in labels.keys.tolist()])

    atlas, fsaverage = data / f"fslr/Desikan.32k.{hemi}.label.gii", data / "freesurfer/fsaverage5"
    truth = names(fsaverage / f"label/{hemi.lower()}h.aparc.annot")
    sphere = fsaverage / f"surf/{hemi.lower()}h.sphere.reg"
    standard = data / f"fslr/{hemi}.sphere.32k_fs_LR.surf.gii"
    back = names(resample_labels(atlas, sphere, to_native=True, out_dir=tmp_path).resampled)
    moved = names(resample_labels(atlas, standard, density="10k", out_dir=tmp_path).resampled)
    assert np.mean(back == moved) > 0.99
    # A fifth of fsaverage5's vertices touch a border, which either copy may draw a vertex further.
    cortex = ~np.isin(truth, ["?", "unknown", "corpuscallosum"])
    assert np.mean(back[cortex] == truth[cortex]) > 0.9


def test_cifti_has_the_standard_vertices_and_keeps_its_sign(
    templateflow, wb_command, rng, tmp_path
):
    values = {hemi: rng.normal(size=32492).astype(np.float32) for hemi in "RL"}
    maps = [write_map(tmp_path / f"{h}.shape.gii", own, h) for h, own in values.items()]
    made = export_cifti(maps=maps, out_dir=tmp_path).dscalar
    path = made.rename(tmp_path / "sub-1_space-fsLR_den-32k_sulc.dscalar.nii")
    assert "Dense Scalar" in workbench_information(wb_command, path)
    assert nibabel.load(path).shape == (1, 59412)  # The cortex of HCP's 91,282 grayordinates.
    separated = ("COLUMN", "-metric", "CORTEX_RIGHT", tmp_path / "wb.func.gii")
    subprocess.run([wb_command, "-cifti-separate", path, *separated], check=True)
    inside = np.isfinite(ours := read_map(path, hemi="R"))
    np.testing.assert_array_equal(ours[inside], values["R"][inside])
    np.testing.assert_array_equal(read_map(tmp_path / "wb.func.gii")[inside], ours[inside])
    with pytest.raises(InputError, match="one map of each hemisphere"):
        export_cifti(maps=maps[:1] * 2, out_dir=tmp_path)


def test_every_name_is_in_the_list_of_templateflows_package(templateflow, monkeypatch, tmp_path):
    skeleton = distribution("templateflow").locate_file("templateflow/conf/templateflow-skel.zip")
    with ZipFile(skeleton) as archive:
        listed = [name for name in archive.namelist() if name.startswith("tpl-fs")]
        archive.extractall(tmp_path / "stub", listed)
    assert {f"{p.parent.name}/{p.name}" for p in templateflow.glob("*/*")} <= set(listed)
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "stub"))
    names = ["fsLR", "fsLR59k", "fsLR164k", "Desikan", "destrieux", "Yeo7", "Yeo17", "Lausanne5"]
    names += [f"Schaefer{count}00{end}" for count in (1, 4, 10) for end in ("", "n17")]
    wanted = [resource for name in names for resource in folder.resources_named(name)]
    assert len({resource.listed(hemi)[0] for resource in wanted for hemi in "LR"}) == 2 * len(
        wanted
    )
    with pytest.raises(InputError, match="Run `morphosphere fetch-templates Yeo7`"):
        folder.named_atlas("Yeo7").file("L")


def test_the_client_fetches_from_a_mirror_and_keeps_no_broken_file(
    templateflow, monkeypatch, tmp_path, capsys
):
    """The mirror is this test's own server. Indexing all of TemplateFlow would take seconds."""
    home, broken = tmp_path / "home", "tpl-fsLR/tpl-fsLR_hemi-R_den-32k_sphere.surf.gii"
    shutil.copytree(templateflow, mirror := tmp_path / "mirror")
    for path in mirror.glob("tpl-fsLR/*"):
        (stub := home / path.relative_to(mirror)).parent.mkdir(parents=True, exist_ok=True)
        stub.touch()
    (mirror / broken).write_bytes((templateflow / broken).read_bytes()[:5000])
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=mirror)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, value in {"TEMPLATEFLOW_HOME": home, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr("templateflow.conf.cache.TemplateFlowCache.update", lambda *_, **__: False)
    words = ["fetch-templates", "fsLR", "--mirror", f"http://127.0.0.1:{server.server_port}"]
    try:
        assert main(words) == 1
        assert "sphere.surf.gii could not be fetched" in capsys.readouterr().err
        assert (home / broken).stat().st_size == 0
        shutil.copyfile(templateflow / broken, mirror / broken)
        assert main(words) == 0
    finally:
        server.shutdown()
        server.server_close()
    for path in mirror.glob("tpl-fsLR/*"):
        assert (home / path.relative_to(mirror)).read_bytes() == path.read_bytes()
    monkeypatch.setitem(sys.modules, "templateflow", None)
    assert main(words) == 2
    assert "morphosphere[templates]" in capsys.readouterr().err
