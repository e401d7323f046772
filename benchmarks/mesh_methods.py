"""Mesh curvature against libigl, and smoothing against Connectome Workbench."""

import tempfile
from pathlib import Path

import igl
import numpy as np

from morphosphere.core.icosphere import icosphere
from morphosphere.core.threads import thread_count
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.io import read_map, write_map, write_surface
from morphosphere.surface import heat_smooth, mesh_curvature
from timing import COMMAND, brain, fresh, heading, row, timed, timed_command


def igl_mean_curvature(mesh, rings):
    found = igl.principal_curvature(mesh.vertices, mesh.faces.astype(np.int64), rings)
    return (found[2] + found[3]) / 2


def curvature():
    axes = np.array([30.0, 20.0, 15.0])
    points = icosphere(6).vertices * axes
    ellipsoid = icosphere(6).with_vertices(points)
    support = 1 / np.linalg.norm(points / axes**2, axis=1)
    exact = support**3 * ((axes**2).sum() - (points**2).sum(axis=1)) / (2 * axes.prod() ** 2)
    heading(
        f"Mesh curvature, {thread_count()} thread(s)",
        *("Vertices", "Ours s", "libigl s", "Ratio", "libigl with 2 rings, s", "Ratio"),
    )
    mesh_curvature(ellipsoid)
    for level in (5, None, 8):
        mesh = brain(level)[0]
        ours = timed(lambda m=mesh: mesh_curvature(fresh(m)).maps())[0]
        peers = [timed(lambda m=mesh, r=rings: igl_mean_curvature(m, r), 1)[0] for rings in (5, 2)]
        row(mesh.n_vertices, ours, *(c for peer in peers for c in (peer, f"{peer / ours:.1f}x")))
    found = [mesh_curvature(ellipsoid).mean, *(igl_mean_curvature(ellipsoid, r) for r in (5, 2))]
    errors = (f"{np.abs(np.abs(mean) / exact - 1).max():.2%}" for mean in found)
    print("\nLargest error on a 41k ellipsoid: ours {}, libigl {}, with 2 rings {}".format(*errors))


def smoothing(folder):
    heading(
        f"Smoothing, {thread_count()} thread(s); all but the function read and write files",
        *("Vertices", "FWHM", "Workbench s", "Function s", "Node s", "Ratio", "Command s", "Ratio"),
    )
    for level, fwhm in ((6, 10), (None, 5), (None, 10), (None, 20), (7, 10)):
        mesh = brain(level)[0]
        values = np.random.default_rng(0).normal(size=mesh.n_vertices)
        surface, source = (
            write_surface(folder / "in.surf.gii", mesh),
            write_map(folder / "in.shape.gii", values),
        )
        peer = timed_command(
            "wb_command",
            "-metric-smoothing",
            surface,
            source,
            fwhm,
            folder / "wb.shape.gii",
            "-fwhm",
        )[0]
        function = timed(lambda m=mesh, v=values, f=fwhm: heat_smooth(fresh(m), v, f), 3)[0]
        arguments = {"surface": surface, "values": source, "fwhm": fwhm, "out_dir": folder}
        node = timed(lambda a=arguments: execute(smooth, **a), 3)[0]
        command = timed_command(
            COMMAND, "smooth", surface, source, "--fwhm", fwhm, "--out-dir", folder, repeats=3
        )[0]
        row(
            mesh.n_vertices,
            fwhm,
            peer,
            function,
            node,
            f"{peer / node:.0f}x",
            command,
            f"{peer / command:.0f}x",
        )
    sphere = icosphere(6).with_vertices(70 * icosphere(6).vertices)
    harmonic = np.polynomial.legendre.Legendre.basis(20)(icosphere(6).vertices[:, 0])
    files = (
        write_surface(folder / "in.surf.gii", sphere),
        write_map(folder / "in.shape.gii", harmonic),
    )
    timed_command("wb_command", "-metric-smoothing", *files, 10, folder / "wb.shape.gii", "-fwhm")
    exact = harmonic * np.exp(-420 / 70**2 * 100 / (16 * np.log(2)))
    found = heat_smooth(sphere, harmonic, 10), read_map(folder / "wb.shape.gii")
    errors = (f"{(values - exact).std() / exact.std():.1%}" for values in found)
    print("\nError on a degree-20 harmonic at 10 mm: ours {}, Workbench {}".format(*errors))


if __name__ == "__main__":
    curvature()
    with tempfile.TemporaryDirectory() as scratch:
        smoothing(Path(scratch))
