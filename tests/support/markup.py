"""A reader's marks as a workstation would store them, written by highdicom."""

import cv2
import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes

ALGORITHM = hd.AlgorithmIdentificationSequence("Finder", codes.DCM.ArtificialIntelligence, "1")


def blob(x=320, y=210, radius=60):
    """A closed five-lobed figure, its first point repeated."""
    angles = np.linspace(0, 2 * np.pi, 41)
    radii = radius * (1 + 0.15 * np.cos(5 * angles))
    return np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)]).round(2)


def _identity():
    return {
        "series_instance_uid": hd.UID(),
        "sop_instance_uid": hd.UID(),
        "series_number": 90,
        "instance_number": 1,
        "manufacturer": "Workstation",
    }


_DEVICE = {"manufacturer_model_name": "W", "software_versions": "1", "device_serial_number": "1"}


def report(image, points, kind="POLYLINE", *, frame=None, person=True, algorithm=False):
    source = hd.sr.SourceImageForRegion.from_source_image(image, frame and [frame])
    group = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(hd.UID(), "lesion"),
        referenced_region=hd.sr.ImageRegion(kind, np.array(points, float), source),
        algorithm_id=hd.sr.AlgorithmIdentification("Finder", "1") if algorithm else None,
    )
    if person:
        reader = hd.sr.PersonObserverIdentifyingAttributes("Reader^A")
        context = hd.sr.ObservationContext(hd.sr.ObserverContext(codes.DCM.Person, reader))
    else:
        device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID())
        context = hd.sr.ObservationContext(None, hd.sr.ObserverContext(codes.DCM.Device, device))
    content = hd.sr.MeasurementReport(context, codes.SCT.ImagingProcedure, [group])
    return hd.sr.ComprehensiveSR([image], content, **_identity())


def presentation_state(image, points, kind="POLYLINE", units="PIXEL"):
    layer = hd.pr.GraphicLayer("READER", 1)
    graphic = hd.pr.GraphicObject(kind, np.array(points, float), units)
    return hd.pr.GrayscaleSoftcopyPresentationState(
        [image],
        content_label="MARKS",
        graphic_layers=[layer],
        graphic_annotations=[hd.pr.GraphicAnnotation([image], layer, graphic_objects=[graphic])],
        **_identity(),
        **_DEVICE,
    )


def segmentation(image, mask, *, method="MANUAL", label="Mass", kind="BINARY"):
    segment = hd.seg.SegmentDescription(
        1,
        label,
        codes.SCT.MorphologicallyAbnormalStructure,
        codes.SCT.Mass,
        method,
        None if method == "MANUAL" else ALGORITHM,
    )
    pixels = mask.astype(np.float32 if kind == "FRACTIONAL" else np.uint8)
    return hd.seg.Segmentation([image], pixels, kind, [segment], **_identity(), **_DEVICE)


def with_calipers(grey, points, colour=(255, 255, 255), symbol=cv2.MARKER_CROSS, size=11):
    """The picture as RGB, with a caliper burnt in at each ``(column, row)``."""
    shown = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for point in points:
        cv2.drawMarker(shown, point, colour, symbol, size)
    return shown
