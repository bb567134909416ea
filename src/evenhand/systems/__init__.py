"""Local models, endpoints and functions, and asking any of them for replies."""
