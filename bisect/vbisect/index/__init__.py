"""Package indexes: which releases exist, and what they declare."""
