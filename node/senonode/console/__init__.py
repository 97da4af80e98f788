"""The web console and the read-only API. They show and relay; the engine analyses and reports.

``app.create_app`` is all that is public.

- Routes: ``worklist``, ``study``, ``review``, ``retries``, ``corrections``, ``quality``,
  ``account`` and ``api``.
- What the study page shows: ``panels``, ``figures``, ``history`` and ``previews``.
- What every page needs: ``access``, ``pages``, ``notices`` and ``fields``.
- ``static/study.js`` is the way into the scripts of the study page.
"""
