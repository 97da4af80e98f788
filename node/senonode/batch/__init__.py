"""Work on files, with no server.

``catalogue`` finds DICOM files and groups them by study, ``analysis`` assesses them for
``senonode analyze``, and ``sitedata`` matches them to a site's table of labels.
"""
