"""From what the user asked to axes, Pythons, holes and requests. Nothing here runs the repro."""
