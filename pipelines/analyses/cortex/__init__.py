"""The cortical analysis."""
