"""Every compiled function. Kernels trust their arguments, release the GIL and are cached on disk.

A *lane* is one fit among several on the same design, such as a fold. A *variable* is one coefficient:
for output t and feature j it has the index t·P + j, where P = p + 1 and feature p is the intercept.
"""
