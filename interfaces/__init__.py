"""Nodes, their provenance, and their Nipype and Pydra forms."""
