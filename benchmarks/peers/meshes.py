"""LaPy, libigl, ducc0 and Connectome Workbench."""

import numpy as np

WORKBENCH_SMOOTHING = "wb_command -metric-smoothing {surface} {values} {fwhm} out.shape.gii -fwhm"
WORKBENCH_RESAMPLING = (
    "wb_command -metric-resample {values} {sphere} {target} ADAP_BARY_AREA out.shape.gii "
    "-area-surfs {sphere} {target}"
)


def read_mesh(path):
    import nibabel

    vertices, faces = nibabel.load(path).agg_data(("pointset", "triangle"))
    return vertices.astype(float), faces.astype(np.int64)


def write_arrays(name, *arrays):
    """Uncompressed, which is the quickest."""
    from nibabel import gifti

    stored = (np.asarray(a, np.float32 if a.dtype.kind == "f" else np.int32) for a in arrays)
    darrays = [gifti.GiftiDataArray(array, encoding="B64BIN") for array in stored]
    gifti.GiftiImage(darrays=darrays).to_filename(f"{name}.gii")


def lapy_sphere(clock, surface, **_):
    from lapy import TriaMesh
    from lapy.diffgeo import tria_spherical_project

    vertices, faces = read_mesh(surface)
    sphere = clock(lambda: tria_spherical_project(TriaMesh(vertices, faces)))
    write_arrays("sphere", sphere.v, faces)


def igl_curvature(clock, surface, rings, **_):
    import igl

    vertices, faces = read_mesh(surface)
    most, least = clock(lambda: igl.principal_curvature(vertices, faces, rings))[2:4]
    write_arrays("curvatures", mean := (most + least) / 2, most * least, most, least)
    return mean


def igl_thickness(clock, white, pial, **_):
    """It takes the nearest point anywhere, also across a sulcus."""
    import igl

    meshes = read_mesh(white), read_mesh(pial)
    ways = meshes, meshes[::-1]
    squares = clock(lambda: [igl.point_mesh_squared_distance(a[0], *b)[0] for a, b in ways])
    write_arrays("thickness", np.sqrt(squares).mean(axis=0))


def ducc_series(clock, values, points, degree, tolerance, threads):
    """Complex coefficients for each channel, and the options that evaluate them."""
    from ducc0 import sht

    x, y, z = points.T
    places = np.column_stack([np.arctan2(np.hypot(x, y), z), np.arctan2(y, x) % (2 * np.pi)])
    options = {"loc": places, "lmax": degree, "spin": 0, "epsilon": tolerance, "nthreads": threads}
    maps = np.ascontiguousarray(values.T)[:, None]
    return options, clock(
        lambda: [sht.pseudo_analysis_general(map=m, maxiter=1000, **options)[0] for m in maps]
    )


def ducc_points(clock, samples, degree, tolerance, threads):
    return ducc_series(clock, *np.load(samples), degree, tolerance, threads)[1]


def ducc_surface(clock, surface, sphere, degree, threads, **_):
    from ducc0 import sht

    (vertices, faces), (points, _) = read_mesh(surface), read_mesh(sphere)
    options, series = ducc_series(clock, vertices, points, degree, 1e-8, threads)
    degrees = np.concatenate([np.arange(order, degree + 1) for order in range(degree + 1)])
    weighted = np.array(series) * np.exp(-1e-4 * degrees * (degrees + 1))
    smoothed = np.vstack([sht.synthesis_general(alm=own, **options) for own in weighted])
    write_arrays("smoothed", smoothed.T, faces)
    np.save("coefficients.npy", series)
