"""The stored forms of provenance."""
