"""Lengths are in Å and energies in eV. Pressures are in GPa except inside kernels."""

GPA = 1 / 160.21766208  # in eV/Å³
BOHR = 0.529177210903  # Å
HARTREE = 27.211386245988  # eV
KJ_MOL = 1 / 96.48533212  # in eV
