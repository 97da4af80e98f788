"""What the node stores: the records, in SQLite or PostgreSQL, and the spool of files.

- ``database`` opens and migrates the records, with ``sqlite``, ``postgresql`` and ``folder``.
- ``tables`` and ``base`` declare the studies, images, results and deliveries, which ``studies``,
  ``images``, ``results`` and ``outbox`` read and change.
- ``accounts``, ``audit``, ``archive``, ``destinations`` and ``refusals`` have their own tables.
- ``selection``, ``figures`` and ``status`` are the queries behind lists, plots and monitoring.
- ``spool`` holds the files, ``retention`` deletes them in time, and ``backup`` copies the records.
"""
