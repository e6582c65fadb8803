"""What makes a recording cheaper."""
