"""Fitting and evaluation. Nothing here is imported when the node serves.

``site`` trains, evaluates and calibrates either model. It takes a ``method.Method``
(``density_method`` or ``lesion_method``), the ``samples`` that ``labels`` reads from a table, and a
``survey.Run``. ``density_paper`` and ``lesion_paper`` repeat the papers. The rest serves these:

- ``tables`` and ``dates`` read a table's cells.
- ``density`` and ``lesion`` fit the models, and ``networks`` is what their networks share.
- ``cohort`` and ``folds`` keep fitted patients out of a test, and ``calibration`` chooses by one.
- ``report`` and ``plots`` write an evaluation.
"""
