"""A small analysis, to show what one needs: a map that each scan brings on one shared mesh."""
