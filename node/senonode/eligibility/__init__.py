"""From a header to what the object is eligible for, or to a named reason to skip it.

``objects.eligibility_of`` decides. It asks ``mammography``, ``ultrasound``, ``rejections`` and
``testobjects``, which rest on the words in ``anatomy`` and the concepts in ``codes``.
"""
