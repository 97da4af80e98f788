"""What a screening programme does with many studies at once.

- ``lists`` pages and counts the worklist, ``export`` writes one record a study, and ``remarks``
  adds to both what became of the deliveries and whether a newer study has no result.
- ``drift`` tests each machine's mix of categories against its own past.
- ``backfill`` fetches what the node lacks of a span of dates, and ``reconciliation`` does that by
  itself for recent days. They use ``search`` to list the archive's studies, ``archive`` to talk to
  it, and ``ledger`` for what has been asked for.
- ``reassessment`` applies the present model and calibration to stored studies, and ``handover``
  has the running node do what stored scores cannot. ``pacing`` keeps all this behind live work.
"""
