"""Where the cycles of an assembly kernel's loops go. The core's simulator gives the figures; this names them."""
