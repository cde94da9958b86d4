"""One file for each command. A command yields its result so far, so that it can be stopped at any point."""
