"""Measures of the cortex that morphometry papers report, at each vertex."""
