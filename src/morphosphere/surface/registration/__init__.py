"""Matching folding patterns on the sphere."""
