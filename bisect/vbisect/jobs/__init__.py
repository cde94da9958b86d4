"""The work behind each command. Each job returns findings and prints nothing."""
