"""How the software names itself."""

SOFTWARE = "senonode"
"""The Manufacturer of every report. It is also how the node knows one that is routed back."""
