"""The files that users write. Text becomes a value here, once."""
