"""An ordinary Firefox, through Mozilla's own driver. Playwright drives only its own builds."""

import json
import shutil
import subprocess

from marionette_driver.errors import MarionetteException
from marionette_driver.marionette import Marionette
from standin import wait_until

PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    # As a person's Firefox has it. Marionette would turn connecting ahead off.
    "network.http.speculative-parallel-limit": 20,
    # So that a listener on the loopback can stand for one outside.
    "media.peerconnection.ice.loopback": True,
}
FIND = """const [selector, text] = arguments;
    const all = [...document.querySelectorAll(selector)];
    const found = all.find((it) => it.textContent.includes(text));
    found?.scrollIntoView();
    return found ?? null;"""
CLICK = FIND.replace("scrollIntoView", "click").replace("found ?? null", "Boolean(found)")
DROP = """const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(arguments[2])], arguments[1]));
    const event = new Event("drop", { bubbles: true, cancelable: true });
    arguments[0].dispatchEvent(Object.assign(event, { dataTransfer }));"""


class Firefox:
    def __init__(self, folder, url):
        self.folder = folder
        self.url = url

    def __enter__(self):
        path = shutil.which("firefox-esr") or shutil.which("firefox")
        assert path, "this test needs Firefox on PATH"
        profile = self.folder / "profile"
        profile.mkdir()
        lines = [f'user_pref("{name}", {json.dumps(to)});' for name, to in PREFERENCES.items()]
        (profile / "user.js").write_text("\n".join(lines))
        self.process = subprocess.Popen(
            [path, "--headless", "--marionette", "--profile", profile],
            env={"HOME": str(self.folder), "PATH": "/usr/bin:/bin"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            port = profile / "MarionetteActivePort"
            wait_until(lambda: port.exists() and port.read_text())
            self.driver = Marionette(port=int(port.read_text()))
            self.driver.start_session()
            self.driver.navigate(self.url)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def run(self, script, *arguments):
        """In the page's own world."""
        return self.driver.execute_script(script, script_args=arguments, sandbox=None)

    def find(self, selector, text=""):
        """Waits for it, and scrolls to it."""
        wait_until(lambda: self.run(FIND, selector, text))
        return self.run(FIND, selector, text)

    def click(self, selector, text=""):
        """In one step, since a list that loads again replaces its elements."""
        wait_until(lambda: self.run(CLICK, selector, text))

    def text_within(self, *frames):
        """Empty while a frame is missing or is being replaced."""
        try:
            for frame in frames:
                self.driver.switch_to_frame(self.driver.find_element("css selector", frame))
            return self.driver.find_element("css selector", "body").text
        except MarionetteException:
            return ""
        finally:
            self.driver.switch_to_frame()

    def drop(self, name, content):
        self.run(DROP, self.find(".drop-zone"), name, list(content))

    def send(self, text):
        self.find(".composer textarea").send_keys(text)
        self.find("[aria-label=Send]:enabled").click()
