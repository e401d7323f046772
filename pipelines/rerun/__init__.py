"""Repeat a study from its provenance, and compare the two."""
