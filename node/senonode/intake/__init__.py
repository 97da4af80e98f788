"""Taking objects in by C-STORE, and having them on disk before saying so.

``listener.Listener`` owns the port. It reads each association request (``greeting``), negotiates
(``contexts``), and hands the messages to ``receiver.Receiver``, which the archive's C-GET uses
too. ``streaming`` and ``incoming`` take an object's bytes to the spool, and ``filing`` records it.
"""
