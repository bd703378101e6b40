"""What several packages have in common."""
