"""From a profile to pandas tables."""
