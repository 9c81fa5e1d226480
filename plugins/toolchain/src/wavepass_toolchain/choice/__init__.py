"""Which kernel is kept: the pipeline's, the stock one, or one between them.

`figures` measures a build and `losses` compares two. `selection` makes the choice, and `verdict` tells it.
"""
