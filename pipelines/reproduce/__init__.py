"""Verify a study against its provenance, and repeat it."""
