"""Bring closed shapes into correspondence, and compare them with their mean."""
