"""Real files under the names that TemplateFlow's package lists."""

from morphosphere.core.labels import Labels, Region
from morphosphere.io import read_labels, read_map, write_labels


def lay_out(home, data):
    """fsLR at 32k, and Desikan at 10k. Its finer copies are empty, as before they are fetched."""
    fslr, fsaverage = home / "tpl-fsLR", home / "tpl-fsaverage"
    fslr.mkdir(parents=True)
    fsaverage.mkdir()
    for hemi in "LR":
        sphere = f"{hemi}.sphere.32k_fs_LR.surf.gii"
        for space, source in {
            "": sphere,
            "space-fsaverage_": f"fs_LR-deformed_to-fsaverage.{sphere}",
        }.items():
            name = f"tpl-fsLR_{space}hemi-{hemi}_den-32k_sphere.surf.gii"
            (fslr / name).symlink_to(data / "fslr" / source)
        inside = read_map(data / f"fslr/{hemi}.atlasroi.32k_fs_LR.shape.gii").astype(int)
        name = f"tpl-fsLR_hemi-{hemi}_den-32k_desc-nomedialwall_dparc.label.gii"
        write_labels(fslr / name, Labels(inside, {1: Region("cortex", (1, 1, 1, 1))}), hemi)
        start = f"tpl-fsaverage_hemi-{hemi}_den-{{}}_atlas-Desikan2006_seg-aparc_dseg.label.gii"
        annotation = data / f"freesurfer/fsaverage5/label/{hemi.lower()}h.aparc.annot"
        write_labels(fsaverage / start.format("10k"), read_labels(annotation), hemi)
        (fsaverage / start.format("41k")).touch()
    return home
