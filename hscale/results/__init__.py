"""What the fits return."""
