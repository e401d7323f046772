"""Points on manifolds, chains of poses and landmarks, as files."""
