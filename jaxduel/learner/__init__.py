"""Live use: a policy that asks people, and learns from their answers."""
