"""From requirements to a ready, unspoilt virtual environment."""
