"""Opens senonode's reports in the OHIF viewer, against Orthanc, and checks what a reader sees.

    python -m tools.ohif.check [PATH...] [--ohif VERSION] [--out DIR] [--only NAME...]

Each PATH is a file or folder with one study; without any, phantoms stand in for each kind of
report. It needs the test extra, npm, Debian's chromium, orthanc and orthanc-dicomweb, and the
right to make a network namespace. Screenshots go to --out. Exit status 1 means a fault.

Run it on a quiet machine: on a busy one, OHIF at times leaves a mammogram's regions undrawn.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np

from senonode import phantoms
from senonode.assess import assess
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import reason
from senonode.domain.review import Review
from senonode.domain.statement import Statement
from senonode.reports import findings, wording
from senonode.reports.objects import build_reports
from tests.support.dicom import save_all
from tests.support.orthanc import orthanc, private_network
from tools.ohif.viewer import Viewer, browser, fetch

TOLERANCE_PIXELS = 2.0


def phantom_studies() -> dict[str, list]:
    blank = phantoms.mammography_study(6, views=[("L", "CC"), ("R", "CC")])
    for image in blank:
        image.PixelData = bytes(len(image.PixelData))
    return {
        "density": phantoms.mammography_study(1),
        "density-reviewed": phantoms.mammography_study(2, views=[("R", "MLO")]),
        "density-failed": blank,
        "lesion": [phantoms.ultrasound_image(3, lesion="irregular")],
        "lesion-reviewed": [phantoms.ultrasound_image(7, lesion="irregular")],
        "lesion-loop": [phantoms.ultrasound_image(4, frames=12)],
        "lesion-none": [phantoms.ultrasound_image(5, lesion=None)],
        "revisions": phantoms.mammography_study(8, views=[("L", "CC")]),
    }


def locate(preview: np.ndarray, canvas: np.ndarray) -> np.ndarray | None:
    """The 2 x 3 map from preview to canvas, found from the pictures and not by asking OHIF."""
    size, room = np.array(preview.shape[::-1]), np.array(canvas.shape[::-1])
    template = preview.astype(np.float32)

    def centred(zoom):
        return np.c_[zoom * np.eye(2), (room - 1 - zoom * (size - 1)) / 2].astype(np.float32)

    def likeness(warp):
        seen = cv2.warpAffine(canvas, warp, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        return cv2.matchTemplate(seen, preview, cv2.TM_CCOEFF_NORMED).item()

    guess = max((centred(min(room / size) * fill) for fill in (1, 0.95, 0.91, 0.87)), key=likeness)
    try:
        _, warp = cv2.findTransformECC(template, canvas.astype(np.float32), guess)
    except cv2.error:
        return None
    return warp if likeness(warp) > 0.97 else None


def regions(image) -> list:
    rois = map(findings.corners, image.view.rois if image.view else ())
    return [*rois, *(lesion.outline for lesion in image.lesions)]


def misplaced(viewer: Viewer, images, previews, seen: set[str]) -> str | None:
    """Why the viewport does not show one more of ``images`` with all its regions in place."""
    canvas = viewer.canvas()
    for image in images:
        key = image.uid
        preview = previews[key].pixels
        if key not in seen and (warp := locate(preview, canvas)) is not None:
            break
    else:
        return "the image is not shown"
    lines = viewer.outlines()
    worst = 0.0
    for outline in regions(image):
        # OpenCV counts from the centre of the first pixel; SCOORD and SVG from its corner.
        points = np.array([*outline, outline[0]]) * preview.shape[::-1]
        points = points / (image.columns, image.rows) - 0.5
        expected = points @ warp[:, :2].T + warp[:, 2] + 0.5
        errors = [np.abs(line - expected).max() for line in lines if line.shape == expected.shape]
        if not errors:
            return "a region is not drawn"
        worst = max(worst, min(errors))
    if worst > TOLERANCE_PIXELS:
        return f"a region is {worst:.1f} screen pixels out of place"
    print(f"    {image.name}: regions within {worst:.1f} screen pixels", flush=True)
    seen.add(key)
    return None


def result_in_words(statement: Statement, has_regions: bool) -> list[str]:
    if not has_regions:
        return [wording.conclusion(statement), wording.NOTICE]
    if image := findings.leading_image(statement):
        lesion, review = image.lesions[0], statement.review
        probability = f"Probability of cancer: {findings.percent(lesion.probability):.2f} %"
        if review:
            return [probability, f"Reader's BI-RADS {review.overall}; software's probability"]
        return [probability, f"Corresponds to BI-RADS {lesion.band}"]
    return [f"BI-RADS density {statement.category}"]


def check_report(viewer, statement, previews, report, shot: Path) -> Iterator[str | None]:
    viewer.open_series(report.SeriesDescription)
    images = [image for image in findings.analysed(statement) if regions(image)]

    def unseen_words():
        absent = [w for w in result_in_words(statement, bool(images)) if w not in viewer.text()]
        return f"{absent} is not shown" if absent else None

    yield viewer.until(unseen_words)
    if images:
        yield viewer.until(lambda: misplaced(viewer, images, previews, set()))
    viewer.page.screenshot(path=f"{shot}.png")

    # OHIF keeps each mammogram in a stack of its own, and a report's viewport shows one stack.
    if findings.density(statement) and len(images) > 1:
        viewer.track_measurements()
        seen: set[str] = set()
        for position in range(len(images)):
            viewer.open_image(position)
            yield viewer.until(lambda: misplaced(viewer, images, previews, seen))
            viewer.page.screenshot(path=f"{shot}-view-{position + 1}.png")


def check_summary(viewer, summary, shot: Path) -> Iterator[str | None]:
    viewer.open_series(summary.SeriesDescription)
    grey = cv2.cvtColor(summary.pixel_array, cv2.COLOR_RGB2GRAY)
    yield viewer.until(lambda: "not shown" if locate(grey, viewer.canvas()) is None else None)
    viewer.page.screenshot(path=f"{shot}.png")


def check_series_list(viewer, reports) -> Iterator[str | None]:
    """Each revision must be told from the others by what the list has room to show."""
    wanted = [(report.SeriesNumber, report.SeriesDescription) for report in reports]
    listed = [viewer.listing(description) for _, description in wanted]
    print(f"    listed as {listed}", flush=True)
    if len({visible for _, visible in listed}) < len(wanted):
        yield "two revisions look alike in the series list"
    if [number for number, _ in listed] != sorted({number for number, _ in wanted}):
        yield "the series numbers do not rise with the revisions"


def history(name: str, first: Statement) -> list[Statement]:
    """What the node has said of a study, oldest first."""
    review = Review(reader="Phantom^Reader", organization="Demo", reviewed_at=datetime.now(UTC))
    decisions = {
        "density": {"category": "d"},
        "lesion": {"bi_rads": {each.breast: "2" for each in findings.breasts(first)}},
    }
    review = review.replace(**decisions[first.topic])
    signed = first.replace(review=review, revision=2, cause="signature")
    withdrawn = first.replace(withdrawal=reason("refiled"), revision=3, cause="withdrawal")
    if name == "revisions":
        return [first, signed, withdrawn]
    return [signed if name.endswith("-reviewed") else first]


def check_study(name, paths, pacs, open_viewer, scratch: Path, out: Path) -> list[str]:
    assessed = assess([StudyFile(path, path.name, True) for path in paths], AnalysisOptions())
    if not assessed.assessment.topics:
        return [f"{name}: nothing in it is eligible"]
    for path in paths:
        pacs.upload(path)
    faults = []
    for topic in assessed.assessment.topics:
        statements = history(name, Statement(topic=topic, assessment=assessed.assessment))
        kinds = ["sr", "sr3d", "cad", "summary"]
        sent = [build_reports(each, kinds, previews=assessed.previews) for each in statements]
        for path in save_all([r for each in sent for r in each.values()], scratch / "reports"):
            pacs.upload(path)
        for kind in ("sr", "sr3d"):
            print(f"{name}, {kind}", flush=True)
            viewer = open_viewer(assessed.assessment.study_instance_uid)
            report, shot = sent[-1][kind], out / f"{name}-{kind}"
            found = [*check_report(viewer, statements[-1], assessed.previews, report, shot)]
            if len(sent) > 1:
                found += check_series_list(viewer, [each[kind] for each in sent])
            if kind == "sr":
                found += check_summary(viewer, sent[-1]["summary"], out / f"{name}-summary")
            faults += [f"{name}, {kind}: {fault}" for fault in [*found, *viewer.errors()] if fault]
            viewer.close()
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    parser.add_argument("--ohif", default="3.13.2", metavar="VERSION")
    parser.add_argument("--out", type=Path, default=Path("build/ohif"), metavar="DIR")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="some of the phantom studies")
    options = parser.parse_args()
    application = fetch(options.out, options.ohif)

    faults = []
    with (
        tempfile.TemporaryDirectory() as temporary,
        private_network(),
        orthanc(Path(temporary) / "orthanc") as pacs,
        browser(shutil.which("chromium")) as chromium,
    ):
        scratch = Path(temporary)
        studies = {
            path.stem: [each for each in (path, *sorted(path.rglob("*"))) if each.is_file()]
            for path in options.paths
        } or {name: save_all(images, scratch / name) for name, images in phantom_studies().items()}

        def open_viewer(study_uid):
            return Viewer(chromium, application, pacs.url, study_uid)

        for name in options.only or studies:
            faults += check_study(name, studies[name], pacs, open_viewer, scratch, options.out)
    print("\n".join(faults) or f"No faults. Screenshots are in {options.out}.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
