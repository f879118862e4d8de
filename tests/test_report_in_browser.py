"""report.html and index.html in headless Chromium, with real mouse and keyboard events."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from browser import PAPER_CM, PROGRAMS, Browser
from PIL import Image, ImageColor
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from lvbundle.derived import CONVENTIONS, readings
from lvbundle.io.output_folder import INDEX, OutputFolder
from lvbundle.io.overview import heart_square
from lvbundle.io.reference_file import Origin, ReferenceRange
from lvbundle.io.sheet import WALL_COLOURS
from lvbundle.io.summary import Row
from lvbundle.measure import measure
from lvbundle.report import REPORT, case_report, index_page
from lvbundle.result import ENDO, Choices, Contours, Edits, Quality
from lvbundle.statistics.reference_range import Curve, Limits
from lvbundle.study import Cine, Flag, Identifiers, Plane, Subject

pytestmark = pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason="chromium or chromedriver is not on PATH")
MARKUP = """</script><img src=x onerror="document.title='ran'"> & {{ 1 }} <!-- 'é'"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """A script's error, and anything that the policy had to block, fail the test."""
    yield chromium
    assert chromium.get_log("browser") == []


@pytest.fixture
def show(browser, tmp_path):
    def show(result, name="case", **options):
        (tmp_path / REPORT).write_bytes(case_report(result, name, **options))
        browser.open(tmp_path / REPORT)

    return show


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def mouse(browser):
    return ActionChains(browser, duration=0)


def to_player(browser):
    browser.execute_script("document.getElementById('player').scrollIntoView()")


def place(browser):
    """The slice and phase that the player names."""
    return tuple(int(text.split()[1]) for text in browser.texts("#slice-name, #phase-name"))


def within_window(browser, selector):
    script = "const box = arguments[0].getBoundingClientRect(); return box.top > -1 && box.bottom < innerHeight + 1"
    return browser.execute_script(script, browser.one(selector))


def coloured(picture, colour):
    """[x, y]"""
    return (np.abs(np.asarray(picture, int) - ImageColor.getrgb(colour)).max(axis=2) < 40).T


def part(result, slices, phases, right=True):
    """As if the study had only these, and no long axes."""
    study, contours = result.study, result.contours
    study = replace(
        study,
        short_axis=tuple(replace(study.short_axis[i], frames=study.short_axis[i].frames[phases]) for i in slices),
        grid=replace(study.grid, slice_indices=tuple(slices)),
        long_axis=(),
        phase_times_ms=None,
    )
    arrays = (contours.centres_mm, contours.radii_mm, contours.shares, contours.right_radii_mm)[: 3 + right]
    contours = Contours(*(each[slices][:, phases] for each in arrays))
    left, ends = measure(study, contours)
    bare = {"series": (), "landmarks": None, "mitral_plane": None, "mitral_points_mm": {}}
    return replace(result, study=study, contours=contours, left_ventricle=left, phases=ends, **bare)


def crowded(result):
    """With all that can lengthen the page, and the options for it."""
    flags = [Flag(f"code_{n}", f"Flag {n} " + "says a great deal. " * 14, n % 14, n % 10) for n in range(40)]
    who = Identifiers("Long^Name" * 7, "1" * 64, "1961-02-03", "2024-05-06", "1." * 32)
    study = replace(result.study, subject=Subject(50, "F", 1.7, 70), identifiers=who)
    edits = Edits(result.left_ventricle, Choices(0, 4, 1, 2), ((3, 0), (5, 4)))
    curve = Curve("female", 40, False, 0, (Limits(50, -300, -200, -100),))
    ranges = {reading.scalar.key: (curve,) for reading in readings(result)}
    reference = ReferenceRange(Origin.of(vars(result.provenance)), ("A pilot range. " * 8,), ranges)
    options = {"name": "long name " * 25, "identifiers": True, "reference": reference}
    return replace(result, study=study, quality=Quality.of(tuple(flags)), edits=edits), options


def test_the_first_screen_has_the_numbers_the_verdict_and_the_caveats(browser, show, result):
    show(result)
    shown = browser.execute_script(
        "return Object.fromEntries([...document.querySelectorAll('#headline [id], .measure')]"
        ".map(e => [e.id, e.querySelector('b')?.textContent ?? e.querySelector('[title]').title]))"
    )
    assert shown == {reading.scalar.key: reading.reason or reading.text for reading in readings(result)}
    text = browser.one("#findings").text
    assert all(each in text for each in (*CONVENTIONS, "OK: no flags", "no reader has edited", "no height or weight"))
    assert "Research software" in browser.one("header").text
    assert within_window(browser, "#findings")

    busy, options = crowded(result)
    show(busy, **options | {"name": "case"})
    assert browser.texts("#verdict h2") == ["▲ Review: 40 flags"]
    assert (
        "Edited by a reader, who corrected slice 3, 5 in phase 0, 4; chose ED as phase 0" in browser.one("#edits").text
    )
    assert within_window(browser, "#findings")


def test_nothing_is_requested_and_the_policy_blocks_an_attempt(browser, show, result, tmp_path):
    browser.get_log("performance")
    show(result)
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith("data:")} == {(tmp_path / REPORT).as_uri()}

    Image.new("L", (1, 1)).save(tmp_path / "beside.png")
    load = "Object.assign(new Image(), {src: 'beside.png'}).decode().then(() => true, () => false).then(arguments[0])"
    assert browser.execute_async_script(load) is False
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


def test_names_and_header_text_stay_text(browser, show, result):
    study = replace(result.study, identifiers=Identifiers(MARKUP, study_uid=MARKUP))
    series = tuple(replace(each, description=MARKUP) for each in result.series)
    quality = Quality.of((Flag(MARKUP, MARKUP, 3),))
    show(replace(result, study=study, series=series, quality=quality), MARKUP, identifiers=True)
    assert browser.title == f"{MARKUP} · lvbundle"
    browser.one("#flags button").click()
    assert browser.texts("h1, .message, #flag-shown, #series td:nth-child(2)") == [MARKUP] * (3 + len(series))
    assert MARKUP in browser.one("#facts").text
    assert not browser.all("img")


def test_the_keyboard_drives_the_player(browser, show, result):
    show(result)
    first, ed, es = place(browser)[0], result.phases.ed, result.phases.es
    browser.execute_script("document.body.style.paddingTop = '100vh'; scrollTo(0, 0)")  # The player is out of sight.
    press(browser, Keys.DOWN)
    assert place(browser) == (first, ed)
    browser.until(lambda: browser.execute_script("return scrollY"))
    to_player(browser)
    assert within_window(browser, "#player")

    press(browser, Keys.DOWN, Keys.DOWN, Keys.UP, "s", Keys.RIGHT)
    assert place(browser) == (first + 1, es + 1)
    assert f"LV {result.left_ventricle.volume_curve_ml[es + 1]:.1f} mL" in browser.one("#volume").text
    press(browser, "d", *[Keys.LEFT] * (ed + 1))
    assert place(browser) == (first + 1, result.study.phases - 1)

    assert coloured(browser.canvas("#main"), WALL_COLOURS["endocardium"]).any()
    press(browser, "c")
    assert not np.ptp(np.asarray(browser.canvas("#main")), axis=2).any()
    press(browser, *[Keys.UP] * (first + 3))
    assert place(browser)[0] == 0

    press(browser, Keys.SPACE)
    browser.until(lambda: place(browser)[1] != result.study.phases - 1)
    assert browser.one("#play").text == "Pause"
    press(browser, Keys.SPACE)
    assert browser.one("#play").text == "Play"


def test_the_mouse_drives_the_player_and_the_curve_is_linked(browser, show, result):
    show(result)
    to_player(browser)
    main, es = browser.one("#main"), result.phases.es
    browser.all("#slices button")[9].click()
    mouse(browser).scroll_from_origin(ScrollOrigin.from_element(main), 0, -100).perform()
    browser.until(lambda: place(browser)[0] == 8)

    at_ed, at_es = browser.all("#curve circle")
    before = browser.canvas("#views canvas")
    mouse(browser).click_and_hold(at_ed).move_to_element(at_es).release().perform()
    assert place(browser) == (8, es)
    assert browser.one("#cursor").rect["x"] == pytest.approx(at_es.rect["x"] + at_es.rect["width"] / 2, abs=1)
    assert browser.canvas("#views canvas") != before

    # The phantom's long axes have the base at the bottom.
    view = browser.one("#views canvas")
    mouse(browser).move_to_element_with_offset(view, 0, view.rect["height"] // 2 - 5).click().perform()
    assert place(browser)[0] == 0

    plain = browser.canvas("#main")
    browser.one("[data-action=closer]").click()
    closer = np.asarray(browser.canvas("#main"), int)
    mouse(browser).drag_and_drop_by_offset(main, 30, 0).perform()
    assert np.abs(np.asarray(browser.canvas("#main"))[:, 30:] - closer[:, :-30]).mean() < 0.5
    browser.one("#brightness").click()
    assert np.mean(browser.canvas("#main")) > 1.1 * closer.mean()
    browser.one("[data-action=reset]").click()
    assert browser.canvas("#main") == plain
    press(browser, Keys.SPACE)  # It plays, and does not press the button that was last clicked.
    assert browser.one("#play").text == "Pause"
    browser.one("#play").click()
    assert browser.one("#play").text == "Play"


def test_a_flag_leads_to_its_slice_also_across_a_gap(browser, show, result):
    flags = (
        Flag("a", "Beyond the gap.", 7, 3),
        Flag("b", "The first.", 0),
        Flag("c", "Gone.", 4, 0),
        Flag("d", "All."),
    )
    gapped = part(result, [i for i in range(14) if i != 4], list(range(10)))
    show(replace(gapped, quality=Quality.of(flags)))
    assert browser.texts("#slices .gap") == ["4missing"]
    beyond, first, gone = browser.all("#flags button")
    beyond.click()
    assert place(browser) == (7, 3)
    assert within_window(browser, "#main")
    first.send_keys(Keys.ENTER)
    assert place(browser) == (0, 3)
    gone.click()
    press(browser, Keys.DOWN)
    assert place(browser) == (5, 0)


def test_contours_sit_on_the_pixels(browser, show, result):
    """A bright disc in one phase of slices that differ in matrix, pixel size, rotation and handedness."""
    radius_mm, phase = 6.0, 7
    cines, centres_mm = list(result.study.short_axis), result.contours.centres_mm.copy()
    radii_mm = result.contours.radii_mm.copy()
    forms = {
        5: (np.eye(2), (1.8, 2.0), (112, 96)),
        6: (np.array([[0, 1], [1, 0]]), (1.1, 2.3), (141, 67)),
        7: (np.array([[0.8, 0.6], [-0.6, 0.8]]), (0.5, 0.7), (400, 333)),
    }
    for index, (turn, pixel_mm, shape) in forms.items():
        old = cines[index].plane
        middle_mm, axes = np.array(shape) * pixel_mm / 2 + 0.37, turn @ old.axes
        plane = Plane(old.to_patient(centres_mm[index, phase]) - middle_mm @ axes, axes, pixel_mm, shape)
        centres_mm[index] = middle_mm
        cines[index] = Cine(np.zeros((10, *shape), np.float32), plane)
    radii_mm[list(forms), phase, ENDO] = radius_mm
    contours = Contours(centres_mm, radii_mm, result.contours.shares)
    changed = replace(result, study=replace(result.study, short_axis=tuple(cines)), contours=contours)
    for index in forms:
        plane = cines[index].plane
        distances_mm = np.linalg.norm(
            np.moveaxis(np.indices(plane.shape), 0, -1) * plane.pixel_mm - centres_mm[index, 0], axis=-1
        )
        cines[index].frames[phase] = np.clip(0.5 + (radius_mm - distances_mm) / 6, 0, 1)
        cines[index].frames[0] = 1

    show(replace(changed, quality=Quality.of((Flag("a", "Here.", 5, phase),))))
    browser.one("#flags button").click()
    press(browser, "+" * 7)
    for _ in forms:
        outline = np.argwhere(coloured(browser.canvas("#main"), WALL_COLOURS["endocardium"]))
        press(browser, "c")
        grey = np.asarray(browser.canvas("#main"))[..., 0].T
        disc = np.argwhere(grey > 255 * 0.5**0.8)
        mm = 2 * heart_square(changed)[1] / 1.25**7 / len(grey)
        middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
        assert np.linalg.norm(disc.mean(axis=0) - middle) * mm < 0.1
        assert np.ptp(outline, axis=0) * mm == pytest.approx(2 * radius_mm, abs=0.2)
        assert np.ptp(disc, axis=0) * mm == pytest.approx(2 * radius_mm, abs=0.4)
        press(browser, "c", Keys.DOWN)


@pytest.mark.parametrize(("phases", "right"), [([0], True), ([0, 4], False)])
def test_one_or_two_frames_without_long_axes(browser, show, result, phases, right):
    small = part(result, list(range(14)), phases, right)
    show(small)
    to_player(browser)
    first = place(browser)[0]
    press(browser, Keys.SPACE, "s", Keys.DOWN)
    assert place(browser) == (first + 1, len(phases) - 1)
    assert coloured(browser.canvas("#main"), WALL_COLOURS["endocardium"]).any()
    assert f"{small.left_ventricle.volume_curve_ml[0]:.1f} mL" in browser.one("#headline").text
    assert len(browser.all("#curve")) == len(phases) - 1
    assert ("Right ventricle" in browser.one("#legend").text) == right
    assert small.measures.reasons["segments"] in browser.one("#charts").text
    assert not re.search(r"\b(None|nan|NaN|undefined)\b", browser.one("body").text)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize("paper", PAPER_CM)
def test_it_prints_on_one_page_however_much_there_is_to_say(browser, show, result, paper):
    busy, options = crowded(result)
    show(busy, **options)
    assert coloured(browser.canvas("#stills figure:nth-child(6) canvas"), WALL_COLOURS["endocardium"]).any()
    text = subprocess.run(["pdftotext", "-", "-"], input=browser.pdf(paper), capture_output=True, check=True).stdout
    assert text.count(b"\f") == 1
    for words in ("Research software", "40 flags", "And 35 more", "Edited by", "Thickening", "4Ch", "SHA-256"):
        assert words in text.decode()
    assert all(reading.text in text.decode() for reading in readings(busy) if reading.value is not None)


def write_index(folder, rows):
    OutputFolder(folder).write_files({INDEX: index_page(rows, folder)})
    return folder / INDEX


def test_the_index_puts_doubt_first_and_sorts_and_filters_1000_rows(browser, tmp_path):
    rows = [Row(f"case{n}", "ok", ef_percent=n % 91 + 0.5) for n in range(996)]
    rows += [
        Row("one flag", "review", ef_percent=100.0, flags="a", message="Noisy.", further={"rv_ef_percent": 51.0}),
        Row("two flags", "review", ef_percent=0.0, flags="a b", edited=True),
        Row("broken", "failed", message="No heart."),
        Row("still", "ok", volume_ml=90.0),
    ]
    browser.open(write_index(tmp_path, rows))

    def cases():
        return browser.execute_script("return [...document.querySelectorAll('tbody th')].map(e => e.textContent)")

    doubtful_first = cases()
    assert doubtful_first == ["broken", "two flags", "one flag", *(f"case{n}" for n in range(996)), "still"]
    assert browser.texts("thead th") == ["Case", "Quality", "LV EF %", "Volume mL", "RV EF %", "Why"]
    assert browser.texts("tbody tr:nth-child(2) .badge") == ["▲ Review", "Edited"]
    case, quality, ef = browser.all("thead button")[:3]
    ef.click()
    assert cases()[:2] + cases()[-3:] == ["two flags", "case0", "one flag", "broken", "still"]
    press(browser, Keys.ENTER)
    assert cases()[:2] + cases()[-3:] == ["one flag", "case90", "two flags", "broken", "still"]
    case.click()
    assert cases()[1:12] == [f"case{n}" for n in range(11)]
    quality.click()
    assert cases() == doubtful_first
    browser.one("#filter").send_keys("NOISY")
    assert browser.texts("tbody th, #matches") == ["1 of 1000", "one flag"]
    assert browser.texts("td.number") == ["100.0", "", "51.0"]


def test_the_index_leads_to_each_report_whatever_its_name(browser, tmp_path):
    names = ["a b#1?x=%20 100%", """"quo'tes" <b>&amp;""", "javascript:title=1", "é\\心", os.fsdecode(b"caf\xe9")]
    for number, name in enumerate(names):
        (tmp_path / name).mkdir()
        (tmp_path / name / REPORT).write_text(f"<title>{number}</title>")
    rows = [Row(name, "review", flags="x " * (9 - number), patient_name=MARKUP) for number, name in enumerate(names)]
    index = write_index(tmp_path, [*rows, Row("stored", "ok"), Row(MARKUP, "failed", message=MARKUP)])
    browser.open(index)
    assert browser.texts("tbody th") == [MARKUP, *names[:-1], "caf?", "stored"]
    assert browser.texts("tbody td").count(MARKUP) == 1 + len(names)
    assert browser.all("a")[-1].get_attribute("href") == (tmp_path / "stored" / "overview.png").as_uri()
    for number in range(len(names)):
        browser.open(index)
        browser.all("a")[number].click()
        assert browser.title == str(number)
