"""The public functions, each joining the parts below it."""
