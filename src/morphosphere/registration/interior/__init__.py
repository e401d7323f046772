"""Check and mend a linear registration by what lies within the outlines."""
