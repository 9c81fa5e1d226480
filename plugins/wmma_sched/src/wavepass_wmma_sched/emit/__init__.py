"""From a schedule back to code, which a checker must pass."""
