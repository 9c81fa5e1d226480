"""Starting waves as hardware does, and running them in turns."""
