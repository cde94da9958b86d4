"""The command line: flags in, reports and exit codes out."""
