"""The pass `insert-waits`."""
