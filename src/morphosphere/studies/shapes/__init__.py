"""A cohort of fitted shapes: its tables, maps, modes and predictions."""
