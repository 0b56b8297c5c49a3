"""From names to environments, policies and sweeps, and back."""
