"""`vbisect upgrade`: its steps are in `steps.py`."""
