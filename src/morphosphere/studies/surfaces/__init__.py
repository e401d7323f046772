"""Surfaces, spheres and maps that are read and checked together."""
