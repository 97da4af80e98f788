"""The frozen values that the rest of the node passes around. No pydicom and no SQL.

- ``subject``, ``patients``: whose study it is, and whether two headers mean one person.
- ``files``: a study's files, as they go into an assessment and come out of it.
- ``assessment``: the software's reading of a study.
- ``review``: a reader's decision and marks.
- ``statement``: what the node says about one topic, which every report and message is made from.
- ``history``: what has been said, and what each destination has been told.
- ``topics``, ``kinds``, ``reasons``: the tables of topics, kinds of report and reason codes.
- ``options``: the settings that decide a result.
- ``frozen``, ``product``, ``text``, ``searching``, ``dates``, ``likeness``: what these share.
"""
