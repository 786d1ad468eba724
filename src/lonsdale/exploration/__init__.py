"""Proposers, objectives, the archive and the search loop."""
