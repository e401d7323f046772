"""Measures of a real hemisphere, or of one remeshed from it."""

from cases.meshes import REAL, VERTICES, brain, fresh, unregistered
from harness.case import Case, Peer
from morphosphere import io
from morphosphere import surface as methods
from timing import SURF

_REAL_ONLY = (VERTICES[0], (None, REAL, None))


def white_and_pial(folder, vertices):
    white, sphere = brain(vertices)
    pial = io.read_surface(SURF / "lh.pial")
    pial = pial if vertices == REAL else methods.Resampler(brain()[1], sphere).surface(pial)
    files = {
        name: io.write_surface(folder / f"{name}.surf.gii", mesh)
        for name, mesh in (("white", white), ("pial", pial))
    }
    return files | {"surface": files["pial"]}


def both_sides(folder, _):
    from morphosphere.interfaces.execution import execute
    from morphosphere.interfaces.nodes.symmetric_register import symmetric_register

    files = {}
    for name, side in (("left", "lh"), ("right", "rh")):
        own = {"surface": SURF / f"{side}.white", "sphere": SURF / f"{side}.sphere"}
        found = execute(symmetric_register, **own, hemi=side[0].upper(), out_dir=folder / name)
        files |= {name: SURF / f"{side}.sulc", f"{name}_sphere": found.sphere}
    return files


def grey_volume(clock, white, pial, **_):
    meshes = [io.read_surface(path) for path in (white, pial)]
    return clock(lambda: methods.grey_volume(*map(fresh, meshes)))


def of_pial(clock, pial, method, **_):
    mesh = io.read_surface(pial)
    clock(lambda: getattr(methods, method)(fresh(mesh)))


def pial_area(clock, pial, **_):
    mesh = io.read_surface(pial)
    clock(lambda: fresh(mesh).vertex_areas)


def _workbench(command):
    return (Peer("Workbench", f"wb_command {command} out.shape.gii"),)


CASES = [
    Case(
        "grey-volume",
        *VERTICES,
        white_and_pial,
        grey_volume,
        "grey_volume",
        peers=_workbench("-surface-wedge-volume {white} {pial}"),
    ),
    Case(
        "pial-area",
        *VERTICES,
        white_and_pial,
        pial_area,
        "area",
        peers=_workbench("-surface-vertex-areas {pial}"),
    ),
    *(
        Case(node.replace("_", "-"), *VERTICES, white_and_pial, of_pial, node, {"method": method})
        for node, method in (
            ("folding_indices", "folding_indices"),
            ("sulcal_depth", "outer_hull"),
            ("gyrification", "local_gyrification"),
        )
    ),
    Case("symmetric-register", *_REAL_ONLY, unregistered, None, "symmetric_register"),
    Case("asymmetry", *_REAL_ONLY, both_sides, None, "asymmetry"),
]
