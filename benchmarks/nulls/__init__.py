"""Studies in which the tested effect is zero."""
