"""Format versions that the reports need, without loading the methods."""

CHARTS_VERSION = 1
