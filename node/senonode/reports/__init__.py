"""A statement as DICOM reports and HL7 messages, and a signature read back from a report.

``objects.build_reports``, ``hl7.build_oru`` and ``returned.read_signed`` are the ways in.
``findings``, ``wording`` and ``hanging`` serve whoever shows a result as the reports do. Of these,
only ``objects`` loads highdicom, OpenCV and Pillow. The other modules are the package's own:

- ``tid1500`` and ``cad`` build content trees from ``content``, and ``summary`` draws the picture.
- ``documents`` makes DICOM objects of them, with ``identity`` and ``series``.
- ``observations`` works out what an HL7 message must say.
- ``codes``, ``evaluations`` and ``times`` are shared by the reports and the messages.
"""
