"""The jobs. Each takes a context and returns a typed report."""
