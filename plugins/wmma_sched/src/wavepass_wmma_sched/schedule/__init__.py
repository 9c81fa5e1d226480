"""From a graph and settings to one schedule, with its registers and its modelled cycles."""
