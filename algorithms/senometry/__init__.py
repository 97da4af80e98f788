"""Breast density and ultrasound lesion analysis: pixels and millimetres in, results out.

``density`` and ``lesion`` hold the models, ``images`` what they take and ``results`` what they
return. ``agreement`` has the statistics, ``errors`` the exceptions, and ``training`` the fitting.
"""
