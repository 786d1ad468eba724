"""Energies of molecular crystals: multipoles, the Ewald sum, exp-6 and many-body dispersion."""
