"""From a region of code to a dependence graph. `ir` and `mir` each fill in the one `Graph`."""
