"""The summary image: one topic's result, to be taken in at a glance.

``page.draw`` is all that is public. ``density`` and ``lesions`` fill the page for their topics,
with ``pictures``, ``canvas`` and ``style``.

The patient's name is not drawn. The viewer shows it from the header, where a PACS can correct it.
"""
