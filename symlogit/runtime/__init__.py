"""The numerical code that generated modules share. It needs NumPy alone.

The linker copies whichever definitions a model reaches into its module. So top-level names here
are unique, imports between these files use no aliases, and importing only defines names.
"""
