"""First principles from Quantum ESPRESSO's pw.x."""
