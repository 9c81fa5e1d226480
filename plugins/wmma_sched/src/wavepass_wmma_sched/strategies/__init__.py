"""Which schedules to try, within what register budget, and which to keep."""
