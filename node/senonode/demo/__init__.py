"""A node and a small PACS on loopback, for the demo, the tests and the benchmarks.

- ``run.run`` is ``senonode demo``. ``clinic`` makes the phantom studies that it sends.
- ``pacs.SmallPacs`` and ``pacs.send_files`` play the PACS; ``process.NodeProcess`` runs a node.
"""
