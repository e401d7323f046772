"""The app's options. Nothing here loads NumPy, so that --help is quick."""
