"""Breast density and ultrasound lesion analysis: pixels and millimetres in, results out."""
