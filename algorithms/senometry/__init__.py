"""Breast density and ultrasound lesion analysis: pixels and millimetres in, results out.

``density`` and ``lesion`` hold the models, ``images`` what they take and ``results`` what they
return. ``agreement`` has the statistics, ``errors`` the exceptions, and ``training`` the fitting.
``advice`` says whether a site should try a density calibration, and ``halving`` shrinks a picture
as JPEG 2000 does.

The two models share ``modelfiles``, ``arrays`` and ``earlier`` for what they store, and
``cooccurrence`` for texture.
"""
