"""What is true of a function: path conditions, addresses, footprints and dependences."""
