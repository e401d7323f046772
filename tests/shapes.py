"""Meshes whose geometry is known in closed form."""

import numpy as np
from scipy.spatial import ConvexHull

from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh

AXES = np.array([30.0, 20.0, 15.0])


def random_directions(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def random_sphere(count, seed=0):
    """A unit sphere with very uneven triangles."""
    points = random_directions(count, seed)
    faces = ConvexHull(points).simplices
    inward = np.linalg.det(points[faces]) < 0
    return Mesh(points, np.where(inward[:, None], faces[:, ::-1], faces))


def ellipsoid(level, axes=AXES):
    sphere = icosphere(level)
    return sphere.with_vertices(sphere.vertices * axes)


def ellipsoid_curvature(points, axes=AXES):
    """Mean and Gaussian curvature at points of an ellipsoid."""
    support = 1 / np.linalg.norm(points / axes**2, axis=1)
    scale = np.prod(axes) ** 2
    mean = support**3 * ((axes**2).sum() - (points**2).sum(axis=1)) / (2 * scale)
    return mean, support**4 / scale


def torus(around=160, across=80, major=30.0, minor=10.0):
    """The mesh, with its mean and Gaussian curvature."""
    i, j = (index.ravel() for index in np.indices((around, across)))
    u, v = 2 * np.pi * i / around, 2 * np.pi * j / across
    ring = major + minor * np.cos(v)
    vertices = np.column_stack([ring * np.cos(u), ring * np.sin(u), minor * np.sin(v)])
    a, b, c, d = (
        (i + di) % around * across + (j + dj) % across
        for di, dj in [(0, 0), (1, 0), (1, 1), (0, 1)]
    )
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    return Mesh(vertices, faces), (1 / minor + np.cos(v) / ring) / 2, np.cos(v) / ring / minor


def with_slivers(mesh, share=0.02, seed=0):
    """Move some vertices onto a neighbour, and others onto the edge opposite them."""
    vertices = mesh.vertices.copy()
    count = int(share * mesh.n_vertices)
    chosen = np.random.default_rng(seed).choice(len(mesh.faces), 2 * count, replace=False)
    a, b, _ = mesh.faces[chosen[:count]].T
    vertices[a] = vertices[b]
    a, b, c = mesh.faces[chosen[count:]].T
    vertices[a] = (vertices[b] + vertices[c]) / 2
    return mesh.with_vertices(vertices)


def cube(level):
    """The icosphere pushed out onto the cube with faces at +-1."""
    sphere = icosphere(level)
    return sphere.with_vertices(sphere.vertices / np.abs(sphere.vertices).max(axis=1)[:, None])
