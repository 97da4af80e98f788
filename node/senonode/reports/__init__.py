"""A statement as DICOM reports and HL7 messages.

Public: ``objects.build_reports``, ``hl7.build_oru``, ``returned.read_signed``, and ``findings``
with ``wording`` for whoever shows a result in the reports' own words.
"""
