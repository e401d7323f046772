"""The analysis of subcortical shapes."""
