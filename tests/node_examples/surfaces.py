from functools import partial

from datasets import SPHERE, bean, write_label_image, write_subject
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.spharm import spharm
from morphosphere.io import fsaverage_map, fsaverage_surface, write_map, write_surface
from morphosphere.io.tables import write_table

EXAMPLES = {
    "area": {"surface": "@white"},
    "area_dilatation": {
        "coefficients": "@pial.npz",
        "reference": "@white.npz",
        "sphere": "@sphere.reg",
        "years": 2.0,
    },
    "build_template": {"table": "@cohort", "hemi": "L", "rounds": 1},
    "cortex_mask": {"sphere": "@sphere.reg", "hemi": "L", "thickness": "@thickness"},
    "curvature": {"surface": "@white", "rings": 3},
    "export_vtk": {"surface": "@white", "maps": ["@sulc"]},
    "import_map": {"surface": "@white", "values": "@sulc", "folding": True},
    "import_sphere": {"surface": "@white", "sphere": "@sphere.reg"},
    "import_surface": {"surface": "@pial", "like": "@white"},
    "inflate": {"surface": "@white"},
    "label_mesh": {"image": "@aseg", "labels": ["Left-Hippocampus"]},
    "laplacian": {"surface": "@white", "values": "@sulc", "method": "local"},
    "midthickness": {"white": "@white", "pial": "@pial"},
    "plot_surfaces": {"surfaces": ["@white"], "values": ["@sulc"], "views": ["300,20"]},
    "picture": {"surface": "@white", "values": "@sulc", "legend": "-$x^$; 'a'", "signed": True},
    "regions": {"surface": "@white", "labels": "@aparc.annot", "maps": ["@thickness", "@sulc"]},
    "registration_check": {"depth": "@depth", "template_depth": "@depth", "inflated": "@inflated"},
    "resample": {"values": "@thickness", "sphere": "@sphere.reg", "density": "10k"},
    "resample_labels": {"labels": "@aparc.annot", "sphere": "@sphere.reg", "density": "10k"},
    "resample_surface": {"surface": "@white", "sphere": "@sphere.reg", "density": "10k"},
    "shape_align": {"table": "@shapes", "size": "remove"},
    "shape_fit": {"surface": "@white", "sphere": "@sphere.reg", "degree": 10},
    "shape_summary": {"coefficients": ["@white.npz", "@pial.npz"], "names": ["white", "pial"]},
    "shape_volumes": {"table": "@shapes"},
    "smooth": {"surface": "@white", "values": "@thickness", "fwhm": 20.0},
    "spharm": {"surface": "@white", "sphere": "@sphere.reg", "bandwidth": 0.01},
    "spharm_evaluate": {"coefficients": "@white.npz", "sphere": "@sphere.reg", "bandwidth": 0.0},
    "spharm_geometry": {"coefficients": "@white.npz", "sphere": "@sphere.reg"},
    "spharm_map": {"values": "@thickness", "sphere": "@sphere.reg", "degree": 6, "method": "irf"},
    "spharm_thickness": {"white": "@white.npz", "pial": "@pial.npz", "sphere": "@sphere.reg"},
    "sphere_map": {"surface": "@white"},
    "sphere_register": {"surface": "@white", "sphere": "@sphere.reg", "hemi": "L"},
    "template": {"hemi": "R", "density": "10k"},
    "tps_mesh": {"boundary": "@points", "spacing": 2.0},
    "thickness": {"white": "@white", "pial": "@pial"},
}


def write_inputs(folder):
    write_subject(folder, "L")
    found = {path.name[3:]: path for path in folder.glob("*/lh.*")}
    for name in ("white", "pial"):
        fit = partial(execute, spharm, surface=found[name], sphere=found["sphere.reg"])
        found[f"{name}.npz"] = fit(out_dir=folder / name, degree=8).coefficients
        # A finer fit has a cusp, whose curvature depends on how the processor rounds.
        fit(out_dir=folder / f"{name}_coarse", degree=3)
    found["cohort"] = folder / "cohort.tsv"
    found["cohort"].write_text(
        "surface\tsphere\nsurf/lh.white\tsurf/lh.sphere.reg\nsurf/lh.pial\tn/a\n"
    )
    found["inflated"] = write_surface(
        folder / "inflated.surf.gii", fsaverage_surface("inflated", "L")
    )
    found["depth"] = write_map(folder / "depth.shape.gii", fsaverage_map("sulc", "L"))
    found["shapes"] = folder / "shapes.tsv"
    rows = [f"{name}\t{name}_coarse/coefficients.npz" for name in ("white", "pial")]
    found["shapes"].write_text("\n".join(["participant_id\tpath", *rows]))
    found["aseg"] = write_label_image(folder / "aseg.mgz", {17: bean()})
    points = (SPHERE.vertices * [10, 14, 8]).tolist()
    found["points"] = write_table(folder / "points.tsv", "xyz", points)
    return found
