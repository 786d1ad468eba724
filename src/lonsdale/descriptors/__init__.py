"""Numbers that describe a structure."""
