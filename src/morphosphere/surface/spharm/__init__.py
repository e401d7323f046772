"""Weighted spherical-harmonic representation of surfaces and per-vertex measures."""
