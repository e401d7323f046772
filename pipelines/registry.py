"""The app's analyses, in the order in which they run and are shown."""

# Each is a folder of analyses/. Stored labels leave the first unnamed, so it must stay first.
ANALYSES = (
    "cortex",
    "subcortex",
    "odf",
)
