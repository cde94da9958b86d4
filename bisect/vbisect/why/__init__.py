"""Finding the changed code between two wheels, by putting definitions of the good one back into the bad one."""
