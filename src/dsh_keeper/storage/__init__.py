"""Durable file I/O: the local disk, and the stores that can hold a vault."""
