"""Pure reading of what a run printed and how it ended. A judge turns runs into an observation."""
