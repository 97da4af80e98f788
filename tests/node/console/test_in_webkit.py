"""The main flows in the engine of Safari and the iPad."""

import os
import subprocess
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.remote_connection import RemoteConnection
from selenium.webdriver.support.wait import WebDriverWait
from selenium.webdriver.webkitgtk.service import Service

from senonode import phantoms
from senonode.records.tables import Study
from tests.support.console import PASSWORD, centre, mammograms, ring, standing
from tests.support.needs import program


@pytest.fixture
def display():
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as screen:
        yield f":{int(screen.stdout.readline())}"
        screen.terminate()


@pytest.fixture
def webkit(url, display, tmp_path):
    driver_path = program("WebKitWebDriver")
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
    options.add_argument("--automation")
    own = {"DISPLAY": display, "HOME": str(tmp_path), "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
    service = Service(driver_path, env=os.environ | own)
    service.start()
    try:
        connection = RemoteConnection(client_config=ClientConfig(service.service_url))
        with webdriver.Remote(connection, options=options) as driver:
            driver.set_window_size(1400, 1000)
            yield driver
    finally:
        service.stop()


def until(driver, condition):
    """Wait for an expression to hold on the page, across any loading of another."""
    patient = WebDriverWait(driver, 60, 0.05, ignored_exceptions=[WebDriverException])
    patient.until(lambda _: driver.execute_script(f"return Boolean({condition})"), condition)


def click(driver, selector):
    driver.find_element(By.CSS_SELECTOR, selector).click()


def press(driver, *keys):
    ActionChains(driver).send_keys(*keys).perform()


def at_study(driver, number):
    signable = "document.querySelector('[name=then]:enabled')"
    until(driver, f"location.pathname === '/studies/{number}' && {signable}")


def trace(driver, points):
    convert = """return arguments[0].map(([x, y]) => {
        const plane = document.querySelector(".plane");
        const point = new DOMPoint(x, y).matrixTransform(plane.getScreenCTM());
        return [Math.round(point.x), Math.round(point.y)];
    })"""
    first, *rest = driver.execute_script(convert, points)
    actions = ActionBuilder(driver, duration=0)
    actions.pointer_action.move_to_location(*first).pointer_down()
    for point in rest:
        actions.pointer_action.move_to_location(*point)
    actions.pointer_action.pointer_up()
    actions.perform()


def test_a_morning_in_webkit(webkit, url, site):
    site.feed(mammograms(1, PatientID="7", StudyDate="20240101"))
    site.feed([phantoms.ultrasound_image(2, StudyDate="20250101")])
    site.feed(mammograms(3, PatientID="7"))
    webkit.get(url)
    webkit.find_element(By.NAME, "name").send_keys("ann")
    webkit.find_element(By.NAME, "password").send_keys(PASSWORD, Keys.ENTER)
    until(webkit, "document.querySelector('.worklist') && document.readyState === 'complete'")

    # A click on a row opens that row's woman, and Sign signs although she has a prior.
    click(webkit, ".worklist tbody tr:first-child td:first-child")
    at_study(webkit, 3)
    box = standing(site, "density", 3)[1].reading.images[1].view.rois[-1]
    x, y = box.left + box.width / 2, box.top + box.height / 2
    trace(webkit, [(x, y), (x, y + 15), (x, y + 30)])
    until(webkit, "document.querySelector('.marks.edited')")
    click(webkit, "[name=decision][value=d]")
    click(webkit, "[name=then][value=next]")

    at_study(webkit, 2)
    click(webkit, "[data-tool=redraw]")
    trace(webkit, ring(320, 220, 60))
    until(webkit, "document.querySelector('.outline.hers')")
    press(webkit, "4", "a", Keys.ENTER)
    at_study(webkit, 1)
    signed = [(study.reader_category, study.reader_left) for study in site.rows(Study)]
    assert signed == [(None, None), (None, "4A"), ("d", None)]
    (lesion,) = standing(site, "lesion", 2)[1].reading.images[0].lesions
    assert centre(lesion.outline) == pytest.approx((320, 220), abs=4)

    click(webkit, "#logout button")
    until(webkit, "document.querySelector('[name=password]')")
    webkit.back()
    until(webkit, "location.search.includes('next=') && document.querySelector('[name=password]')")
    assert "PHANTOM" not in webkit.page_source
