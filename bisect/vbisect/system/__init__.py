"""Processes, interpreters and the cache folder."""
