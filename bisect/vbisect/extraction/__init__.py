"""Pure reading of a stranger's bug report. All of it is guesswork, which runs confirm or refute."""
