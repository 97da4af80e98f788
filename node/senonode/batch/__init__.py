"""Work on files, with no server.

``catalogue`` finds DICOM files and groups them by study, and ``analysis`` assesses them for
``senonode analyze``. ``sitedata`` pairs a site's table of labels with its files, and ``stored``
with the results in the node's records. Both find what a row names with ``matching``.
"""
