"""Tables of all scans, and the global values that a formula may name."""
