"""Measures of a real hemisphere, or of one remeshed from it."""

from cases.meshes import REAL, VERTICES, brain, fresh, unregistered
from harness.case import Case, Peer
from morphosphere import io
from morphosphere import surface as methods
from peers import meshes as peers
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


def thickness(clock, white, pial, **_):
    meshes = [io.read_surface(path) for path in (white, pial)]
    clock(lambda: methods.mesh_thickness(*map(fresh, meshes)))


def of_pial(clock, pial, method, **_):
    mesh = io.read_surface(pial)
    clock(lambda: getattr(methods, method)(fresh(mesh)))


def pial_area(clock, pial, **_):
    mesh = io.read_surface(pial)
    clock(lambda: fresh(mesh).vertex_areas)


def symmetric_register(clock, surface, sphere, **_):
    from morphosphere.studies.surfaces.spheres import registration_target

    mesh, ball = io.read_surface(surface), io.read_sphere(sphere)
    template = methods.symmetric_template(*(registration_target(hemi, None) for hemi in "LR"))
    clock(lambda: methods.register(fresh(mesh), fresh(ball), template))


def asymmetry(clock, left, right, left_sphere, right_sphere):
    maps, grid = [io.read_map(left), io.read_map(right)], io.fsaverage_sphere("41k")
    spheres = [io.read_sphere(left_sphere), io.read_sphere(right_sphere)]

    def on_grid(side):
        return methods.Resampler(fresh(spheres[side]), grid).values(maps[side])

    white = io.fsaverage_surface("white", "L", "41k")
    clock(lambda: methods.heat_smooth(fresh(white), on_grid(0) - on_grid(1), 10))


def _workbench(command):
    return (Peer("Workbench", f"wb_command {command} out.shape.gii"),)


CASES = [
    Case(
        "thickness",
        *VERTICES,
        white_and_pial,
        thickness,
        "thickness",
        peers=(Peer("libigl", peers.igl_thickness),),
    ),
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
    Case("symmetric-register", *_REAL_ONLY, unregistered, symmetric_register, "symmetric_register"),
    Case("asymmetry", *_REAL_ONLY, both_sides, asymmetry, "asymmetry"),
]
