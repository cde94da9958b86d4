"""Pure reading of what a run printed and how it ended."""
