"""Questions that take runs to answer. Each is put through a Probe."""
