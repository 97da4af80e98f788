"""Sending results to their destinations.

``courier.Courier`` takes what is due out of the records. ``protocol`` says what every kind of
destination does, ``cstore``, ``stow`` and ``mllp`` do it, and ``kinds.transport_to`` picks one.
``connections`` opens the TCP connections of ``stow`` and ``mllp``.
"""
