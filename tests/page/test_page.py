"""Uses the page of examples/ in headless Chromium. `make test-page` builds it and runs this."""

import functools
import os
import re
import shutil
import subprocess
import threading
import wave
from array import array
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

RECORDING = Path(os.environ["RECORDING"])
PATIENCE_MS = 60_000


def nnc_stream(name: str, *flags: str | Path) -> str:
    """Runs a model with the flags that the Makefile compiled it with."""
    model, options = os.environ[name], os.environ[name + "_FLAGS"].split()
    return subprocess.check_output(
        [os.environ["NNC"], "stream", model, *options, *flags], text=True
    )


def samples_of(path: Path) -> list[int]:
    with wave.open(str(path)) as file:
        assert (file.getframerate(), file.getnchannels()) == (16000, 1)
        return array("h", file.readframes(file.getnframes())).tolist()


@pytest.fixture
def page() -> Iterator[Page]:
    handler = functools.partial(SimpleHTTPRequestHandler, directory=os.environ["PAGE_DIR"])
    flags = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={RECORDING.resolve()}",
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        opened = browser.new_page(viewport={"width": 900, "height": 760})
        errors: list[Exception] = []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.goto(f"http://127.0.0.1:{server.server_port}/")
        yield opened
        browser.close()
        server.shutdown()
    assert not errors


def test_a_file_comes_out_as_from_the_interpreter(page: Page, tmp_path: Path) -> None:
    page.set_input_files("#file", RECORDING)
    expect(page.locator("#status")).to_contain_text("Denoised", timeout=PATIENCE_MS)
    page.screenshot(path=Path(os.environ["PAGE_DIR"]) / "screenshot.png")
    with page.expect_download() as download:
        page.click("#save")

    nnc_stream("GTCRN", "-i", f"mix={RECORDING}", "-o", tmp_path / "clean.wav")
    pairs = zip(samples_of(download.value.path()), samples_of(tmp_path / "clean.wav"), strict=True)
    assert max(abs(found - expected) for found, expected in pairs) <= 2

    lines = nnc_stream("VAD", "-i", f"input={RECORDING}").splitlines()
    spoken = 0.032 * sum(float(line.split()[1]) > 0.5 for line in lines)
    assert spoken > 1
    shown = float(page.locator("#probability").inner_text().split()[0])
    assert shown == pytest.approx(spoken, abs=0.1)


def test_the_microphone_shows_speech_until_it_is_stopped(page: Page) -> None:
    page.click("#microphone")
    expect(page.locator("#status")).to_contain_text("Listening", timeout=PATIENCE_MS)
    expect(page.locator("#probability")).to_have_text(re.compile(r"0\.9|1\.0"), timeout=PATIENCE_MS)
    page.click("#microphone")
    expect(page.locator("#status")).to_have_text("The microphone is off.")


def test_a_file_that_is_no_sound_is_named(page: Page, tmp_path: Path) -> None:
    file = tmp_path / "<b>notes.wav"
    file.write_text("no sound")
    page.set_input_files("#file", file)
    expect(page.locator("#status")).to_contain_text("Cannot denoise <b>notes.wav")
    expect(page.locator("#file")).to_be_enabled()
