"""The participant level: its agenda, its workers, and where each scan stands."""
