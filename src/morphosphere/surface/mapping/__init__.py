"""One-to-one, nearly isometric maps of closed surfaces onto the sphere."""
