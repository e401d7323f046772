"""The report of a test that ``glm`` or ``glm-regions`` ran outside the app."""
