"""Norms of a study: who they are fitted to, how they are stored, and everyone's scores."""

# Of charts.json. The reports read it without loading the methods.
CHARTS_VERSION = 1
