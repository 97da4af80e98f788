"""Fitting and evaluation. Nothing here is imported when the node serves.

``site`` trains, evaluates and calibrates either model, given a ``method.Method`` and the samples
that ``labels`` reads from a table. ``density_paper`` and ``lesion_paper`` repeat the papers.
"""
