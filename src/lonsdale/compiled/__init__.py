"""How kernels are compiled, and the vector types they compute with."""
