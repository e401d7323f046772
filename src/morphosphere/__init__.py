"""The shape of the brain: spherical maps, weighted SPHARM, curvature and group statistics."""

__version__ = "0.1.0"
