"""Cells, symmetry, neighbours, bonds and identity."""
