"""How a node is doing: ``readiness`` to take images, ``metrics`` for Prometheus, and ``http``,
the port that serves both and the console."""
