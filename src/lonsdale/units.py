"""Lengths are in Å and energies in eV. Pressures are in GPa except inside kernels."""

GPA = 1 / 160.21766208  # in eV/Å³
