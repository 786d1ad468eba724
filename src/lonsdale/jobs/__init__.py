"""Where work runs, and the store that lets a long job resume."""
