"""An operator's work, done in headless Chromium on the simulated line. The line's own socket is the witness."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import eventually
from spectrasort.simulation.rig import Conditions

pytestmark = pytest.mark.programs

FLAGS = "gpu quic background-networking component-update sync"
MARKUP = '=<img src=x onerror="document.title=1"> 夜班'


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """A tablet's page, which must neither throw nor ask anything of another address."""
    pages, faults = [], []

    def opened(line, **options):
        page = browser.new_page(**{"viewport": {"width": 1024, "height": 768}, "locale": "en-GB"} | options)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda said: said.type == "error" and "Failed to load" not in said.text and faults.append(said)
        )
        page.on("request", lambda sent: line.address in sent.url or faults.append(sent.url))
        page.goto(line.address)
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def state(page):
    return page.locator("#state h2")


def row(page, text):
    return page.locator(".row:visible", has=page.get_by_text(text, exact=True))


def test_references_are_taken_step_by_step_and_the_feeder_waits_for_the_last(start, visit):
    page = visit(line := start(referenced=False))
    expect(state(page)).to_have_text("Needs references")
    press(page, "Take references")
    expect(page.get_by_role("button", name="Take the white")).to_be_disabled()
    press(page, "Take the dark")
    press(page, "Take the white")
    expect(page.get_by_role("button", name="Start sorting")).to_be_enabled()
    status = line.ask("status")
    assert (status["state"], status["needs"], status["items"]) == ("paused", None, 0)

    press(page, "Start sorting")
    expect(state(page)).to_have_text("Sorting")
    line.sorts(30)
    page.evaluate("() => { performance.now = () => 0 }")  # so that these two presses are a double tap
    press(page, "Pause")
    press(page, "Start")

    def counts_agree():
        shown = [bar.split("\n")[:2] for bar in page.locator("#lanes .bar").all_inner_texts()]
        return {name: int(count) for name, count in shown} == line.ask("status")["lanes"]

    eventually(counts_agree)
    assert line.ask("status")["state"] == "paused"
    assert len(page.locator("#spectrum polyline").get_attribute("points").split()) == len(line.fed.wavelengths)


def test_a_new_variety_is_taught_activated_and_rolled_back(start, visit, cocoons):
    band = np.exp(-0.5 * ((cocoons.wavelengths - 1210) / 25) ** 2)
    line = start(spectra=replace(cocoons, values=cocoons.values * 10 ** (-0.08 * band)), simulation={"rate": 30})
    first, page = line.ask("status")["model"], visit(line)
    open_tab(page, "Teach")
    for label in "female", "male":
        press(row(page, label), "Capture")
        press(page, "Yes")
        expect(row(page, label)).to_contain_text("Captured: 10")
    page.get_by_label("Name of the new product").fill(MARKUP)
    press(page, "Adapt")
    expect(page.locator("#estimate")).to_contain_text("The new model is ready.")
    before, after = map(int, re.findall(r"model(\d+)%", page.locator("#estimate").text_content()))
    assert after < before
    assert line.ask("status")["model"] == first

    page.reload()  # as when the tablet has slept
    press(page, "Activate")
    expect(page.locator("#about")).to_contain_text(MARKUP)
    assert line.ask("status")["model"] != first
    press(page, "Start")
    line.sorts(20)

    open_tab(page, "Products")
    press(page, "Roll back")
    press(page, "No")
    assert line.ask("status")["product"] == MARKUP
    press(page, "Roll back")
    press(page, "Yes")
    expect(page.locator("#about")).to_contain_text("default")
    assert line.ask("status")["model"] == first

    press(row(page, MARKUP), "Switch to this")
    press(page, "Yes")
    eventually(lambda: line.ask("status")["product"] == MARKUP)


def test_a_line_with_no_model_captures_classes_by_name(start, visit):
    page = visit(line := start(model=None, collecting={"signal": "transmittance", "range_nm": [950, 1550]}))
    expect(state(page)).to_have_text("Collecting")
    expect(page.locator("#spectrum svg")).to_be_visible()
    open_tab(page, "Teach")
    page.get_by_label("Name of another class").fill("male")
    press(page, "Capture")
    press(page, "Yes")
    expect(row(page, "male")).to_contain_text("Captured: 10")
    assert line.ask("captured")["counts"] == {"male": 10}
    open_tab(page, "Products")
    expect(page.locator("#products")).to_have_text("No model yet")


def test_a_lot_and_its_report_on_a_chinese_phone(start, visit):
    line = start()
    page = visit(line, locale="zh-CN", viewport={"width": 360, "height": 740})
    expect(state(page)).to_have_text("正在分选")
    open_tab(page, "批次")
    page.get_by_label("下一批次名称").fill(MARKUP)
    press(page, "开始批次")
    expect(page.locator("#about")).to_contain_text(MARKUP)
    line.sorts(10)
    press(page, "结束批次")
    press(page, "确定")
    expect(page.get_by_text("进行中")).to_be_hidden()

    page.get_by_label("下一批次名称").fill(MARKUP)
    press(page, "开始批次")
    expect(page.get_by_role("dialog")).to_contain_text("批次未开始")
    press(page, "关闭")

    with page.expect_download() as download:
        press(page, "下载报告")
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    report = line.ask("report", lot=MARKUP)
    assert (rows[0][0], rows[1][0], int(rows[1][3])) == ("批次", f"'{MARKUP}", report["items"])
    assert all([lane, str(count), f"{count / report['items']:.2%}"] in rows for lane, count in report["lanes"].items())

    for tab in page.get_by_role("link").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "English")
    expect(state(page)).to_have_text("Sorting")


def test_a_check_sample_that_reads_differently_is_charted_outside_its_limits(start, visit, cocoons):
    line = start(spectra=cocoons[:1], simulation={"rate": 40, "shot_noise": True})
    for _ in range(8):
        line.ask("check")
    line.rig.conditions = line.rig.conditions.model_copy(update={"light": 0.8})
    open_tab(page := visit(line), "Check")
    expect(page.locator("#check-charts svg").first.locator("circle")).to_have_count(8)
    press(page, "Measure")
    expect(page.locator("#check-sample")).to_contain_text("Out of limits")
    expect(page.locator("#alarms")).to_contain_text("Check sample out of limits")
    expect(page.locator("#check-charts svg").first.locator("circle").nth(8)).to_have_class("bad")


def test_signing_in_a_fault_and_a_lost_connection(start, visit, tmp_path):
    (password := tmp_path / "password").write_text("蚕茧 sorter 7\n", encoding="utf-8")
    password.chmod(0o600)
    page = visit(line := start(console={"password_file": "password"}, referenced=False))
    page.get_by_label("Password").fill("a wrong guess")
    press(page, "Sign in")
    expect(page.get_by_role("dialog")).to_contain_text("The password is wrong.")
    press(page, "Close")
    page.get_by_label("Password").fill("蚕茧 sorter 7")
    press(page, "Sign in")
    expect(state(page)).to_have_text("Needs references")
    page.reload()

    line.rig.conditions = Conditions(spectrometer="unplugged")
    expect(state(page)).to_have_text("Fault")
    expect(page.locator("#alarms")).to_contain_text("Check its USB cable")
    line.stop()
    expect(state(page)).to_have_text("No connection")
