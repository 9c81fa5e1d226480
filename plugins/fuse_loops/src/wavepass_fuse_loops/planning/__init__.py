"""Which loops fuse, and what moves to let them. Only outlines change here, never the function."""
