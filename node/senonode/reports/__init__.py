"""A statement as DICOM reports and HL7 messages, and a signature read back from a report.

``objects.build_reports``, ``hl7.build_oru`` and ``returned.read_signed`` are the ways in.
``findings``, ``wording`` and ``hanging`` serve whoever shows a result as the reports do. Only
``objects`` loads highdicom, OpenCV and Pillow.
"""
