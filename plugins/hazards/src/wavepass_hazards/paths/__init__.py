"""Following a function's paths, and reporting what is found on them."""
