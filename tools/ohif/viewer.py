"""Drives the OHIF viewer in headless Chromium, as a reader would, and reports what it shows."""

import base64
import io
import json
import re
import subprocess
import tarfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

PATIENCE_MS = 120_000
SETTLING_SECONDS = 25
VIEWPORT = "[data-cy=viewport-pane]"


def fetch(cache: Path, version: str) -> Path:
    """OHIF's built application from npm. It is static files, so nothing is installed or run."""
    folder = cache / version
    if not (folder / "package" / "dist" / "index.html").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "pack", "--silent", f"@ohif/app@{version}"], cwd=folder, check=True)
        with tarfile.open(folder / f"ohif-app-{version}.tgz") as archive:
            archive.extractall(folder, filter="data")
    return folder / "package" / "dist"


@contextmanager
def browser(executable: str):
    with sync_playwright() as playwright:
        # WebGL without a graphics card.
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        chromium = playwright.chromium.launch(executable_path=executable, args=flags)
        try:
            yield chromium
        finally:
            chromium.close()


class Viewer:
    """One study open in a fresh window. The application appears to come from Orthanc's address."""

    def __init__(self, chromium, application: Path, orthanc_url: str, study_uid: str):
        self._application = application
        self._context = chromium.new_context(
            viewport={"width": 1500, "height": 1000}, service_workers="block"
        )
        self._context.set_default_timeout(PATIENCE_MS)
        self._context.route(lambda url: "/dicom-web/" not in url, self._serve)
        self._context.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
        self.page = self._context.new_page()
        self._errors: list[str] = []
        self.page.on("pageerror", lambda error: self._errors.append(error.message))
        self.page.goto(f"{orthanc_url}/viewer?StudyInstanceUIDs={study_uid}")
        self.page.wait_for_selector(f"{VIEWPORT} canvas")

    def close(self):
        self._context.close()

    def open_series(self, description: str):
        self._thumbnail(description).dblclick()

    def listing(self, description: str) -> tuple[int, str]:
        """A series' number in the list, and as much of its description as is not cut off."""
        thumbnail = self._thumbnail(description)
        label = thumbnail.get_by_text(description, exact=True).first
        share = label.evaluate("label => label.clientWidth / label.scrollWidth")
        number = re.search(r"S:\s*(\d+)", thumbnail.inner_text())[1]
        return int(number), description[: int(share * len(description))]

    def open_image(self, position: int):
        """Show the study's image at ``position``, from 0, among those that have a thumbnail."""
        self.page.locator("[data-cy=study-browser-thumbnail]").nth(position).dblclick()

    def track_measurements(self):
        """Accept OHIF's offer to make the rectangles its own, which puts them on every view."""
        self.page.locator("[data-cy=yes-hydrate-btn]").click()

    def until(self, fault: Callable[[], str | None]) -> str | None:
        """Wait for ``fault`` to find nothing, and return what it last found."""
        deadline = time.monotonic() + SETTLING_SECONDS
        while (found := fault()) and time.monotonic() < deadline:
            self.page.wait_for_timeout(250)
        return found

    def errors(self) -> list[str]:
        dialogs = self.page.locator("[role=dialog], [data-sonner-toast][data-type=error]")
        return [*self._errors, *dialogs.all_inner_texts()]

    def text(self) -> str:
        return " ".join(self.page.locator(VIEWPORT).all_text_contents())

    def canvas(self) -> np.ndarray:
        """The viewport's picture without overlays, in grey."""
        url = self.page.locator(f"{VIEWPORT} canvas").first.evaluate("canvas => canvas.toDataURL()")
        return np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("L"))

    def outlines(self) -> list[np.ndarray]:
        """The closed shapes drawn over the picture, as (x, y) in the canvas's pixels."""
        lines = self.page.locator(f"{VIEWPORT} .svg-layer polyline").evaluate_all(
            "lines => lines.map(line => Array.from(line.points, point => [point.x, point.y]))"
        )
        rectangles = self.page.locator(f"{VIEWPORT} .svg-layer rect").evaluate_all(
            "all => all.map(r => ['x', 'y', 'width', 'height'].map(k => r[k].baseVal.value))"
        )
        lines += [
            [(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)] for x, y, w, h in rectangles
        ]
        return [np.array(line) for line in lines]

    def _thumbnail(self, description: str):
        thumbnails = self.page.locator("[data-cy^=study-browser-thumbnail]")
        return thumbnails.filter(has=self.page.get_by_text(description, exact=True)).first

    def _serve(self, route):
        path = urlsplit(route.request.url).path.lstrip("/")
        file = self._application / path
        if not route.request.url.startswith("http://127.0.0.1"):
            route.abort()
        elif path == "app-config.js":
            route.fulfill(
                body=f"window.config = {json.dumps(_CONFIG)}", content_type="text/javascript"
            )
        else:
            route.fulfill(path=file if file.is_file() else self._application / "index.html")


_CONFIG = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "showErrorDetails": "always",
    "showCPUFallbackMessage": False,
    "maxNumberOfWebWorkers": 1,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
