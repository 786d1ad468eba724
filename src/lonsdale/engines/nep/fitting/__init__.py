"""Training a NEP4 potential with PyTorch, which is an extra."""
