"""Pure decisions: which cells to try next, and what the evidence means."""
