"""Structure files and tables."""
