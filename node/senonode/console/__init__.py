"""The web console and the read-only API. They show and relay; the pipeline analyses and reports."""
