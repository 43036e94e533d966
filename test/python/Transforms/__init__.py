"""Passes that serve every target: lib/Transforms."""
