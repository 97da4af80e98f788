"""DICOM bytes to a header and pixels, and associations. Nothing here knows about breasts.

``header.read_header`` reads a file up to its pixels, ``attributes`` gives its values, and
``identity`` those that reports copy. ``frames.read_frames`` decodes frames, ``display`` and
``greys`` show them as a viewer would, and ``overlays`` gives the graphics stored beside them.
``syntaxes`` lists what decodes. ``associations`` and ``tls`` serve the network.

Beneath these, ``stream`` reads a file forwards, ``structure`` splits it into elements, ``charsets``
decodes text, ``codecs`` and ``jpeg`` decode compressed frames, and ``lookup`` reads lookup tables.
"""
