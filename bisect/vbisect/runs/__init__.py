"""One execution of the repro, apart from every other."""
