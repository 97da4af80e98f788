"""Fitting and evaluation. Nothing here is imported when the node serves."""
