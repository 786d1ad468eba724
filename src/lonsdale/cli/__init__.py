"""Options in, one workflow called, messages out."""
