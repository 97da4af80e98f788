"""From a header to what the object is eligible for, or to a named reason to skip it.

``objects.eligibility_of`` decides. It asks ``mammography`` (with ``techniques`` and ``labels``),
``ultrasound``, ``rejections`` and ``testobjects``. ``anatomy`` finds the side and the body part,
from the words in ``vocabulary`` and the concepts in ``codes``.
"""
