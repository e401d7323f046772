"""The analyses of the app, each in its own folder."""
