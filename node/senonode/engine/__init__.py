"""A result's life: from a stored study, through analysis, review and correction, to its deliveries.

- ``analysis.analyse`` and ``review.sign`` are the ways in. Both work on ``parts.Engine``.
- ``life`` is the one pure decision: what is said of a study, and who must be told. It uses
  ``changes``, ``signatures`` for what holds of a decision, and ``routing`` for the sending rules.
- ``publishing`` carries that decision out, in one transaction.
- ``returned`` recovers a signature from the node's own report after a restore.
- ``corrections`` withdraws a study, or erases a patient, on an operator's word.
- A *job* (``jobs``) is a function that runs in a *worker* process (``workers``). A *workflow*
  (``workflows``) is DBOS's durable run of one analysis or one destination's deliveries.
"""
