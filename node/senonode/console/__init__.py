"""The web console and the read-only API. They show and relay; the engine analyses and reports."""
