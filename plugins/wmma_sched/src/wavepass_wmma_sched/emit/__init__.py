"""Writing a schedule back into the function."""
