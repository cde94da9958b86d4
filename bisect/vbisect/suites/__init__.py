"""How a project is tested: its command, its test dependencies and its Pythons."""
