"""What a check can read, how it compares, and what it finds."""
