"""Properties of a relaxed crystal."""
