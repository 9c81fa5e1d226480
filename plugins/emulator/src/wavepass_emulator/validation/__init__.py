"""Running two builds of a kernel on arguments that nobody gave, and comparing what they store.

`parameters` finds what each argument is for. `inputs` makes up values for them, in a `memory` that has no bounds.
`search` chooses the sizes with which one workgroup goes round the `loops` that changed, by asking a quick `probe`.
`compare` then runs both builds in full.
"""
