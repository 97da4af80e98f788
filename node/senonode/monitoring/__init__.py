"""How a node is doing: ``metrics`` for Prometheus, and ``http`` for the port with the probes."""
