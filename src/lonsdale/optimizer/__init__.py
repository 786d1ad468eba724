"""One relaxation, in symmetry-reduced coordinates."""
