"""Norms of a study: who they are fitted to, how they are stored, and everyone's scores."""
