"""The app's analyses, in the order in which they run and are shown."""

# Each is a folder of analyses/. Stored labels leave the first unnamed, so it must stay first.
ANALYSES = (
    "cortex",
    "subcortex",
    "odf",
)


def label_ending(analysis: str) -> str:
    """What follows a scan's label to name this analysis of it."""
    return "" if analysis == ANALYSES[0] else f"_desc-{analysis}"
