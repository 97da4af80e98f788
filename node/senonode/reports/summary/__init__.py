"""The summary image: one topic's result, to be taken in at a glance. ``page.draw`` makes it.

The patient's name is not drawn. The viewer shows it from the header, where a PACS can correct it.
"""
