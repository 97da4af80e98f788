"""Fetching past studies from the PACS, to be assessed behind live work."""
