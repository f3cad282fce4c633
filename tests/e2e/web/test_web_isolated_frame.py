"""Generated HTML runs, but reaches neither a network nor the session."""

import select
import shutil
import socket

import pytest
from firefox import Firefox
from playwright.sync_api import expect
from standin import wait_until
from web_page import button
from workspace_client import Workspace

pytest_plugins = ["web_fixtures"]

CALL = """const call = new RTCPeerConnection({iceServers: [{urls: "stun:HOST"}]});
call.createDataChannel("a"); call.setLocalDescription();"""
WAYS_OUT = {
    "fetch": "<script>fetch('http://HOST/')</script>",
    "socket": "<script>new WebSocket('ws://HOST/')</script>",
    "beacon": "<script>navigator.sendBeacon('http://HOST/')</script>",
    "image": "<img src='http://HOST/a.png'>",
    "style": "<style>@import 'http://HOST/';</style>",
    "script": "<script src='http://HOST/'></script>",
    "frame": "<iframe src='http://HOST/'></iframe>",
    "prefetch": "<link rel=prefetch href='http://HOST/'>",
    "preconnect": "<link rel=preconnect href='http://HOST/'>",
    "form": "<form id=it action='http://HOST/' method=post></form><script>it.submit()</script>",
    "navigation": "<script>location = 'http://HOST/'</script>",
    "refresh": "<meta http-equiv=refresh content='0; url=http://HOST/'>",
    "link": "<script>Object.assign(document.createElement('a'), {href: 'http://HOST/'}).click()</script>",
    "parent": "<script>parent.location = 'http://HOST/'</script>",
    "top": "<script>top.location = 'http://HOST/'</script>",
    "window": "<script>open('http://HOST/')</script>",
    "webrtc": f"<script>{CALL}</script>",
    "webrtc in a new frame": f"<iframe srcdoc='<script>{CALL}</script>'></iframe>",
}


class Listener:
    """Notes any connection or datagram that reaches its port of the loopback."""

    def __init__(self):
        self.tcp = socket.create_server(("127.0.0.1", 0))
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind(self.tcp.getsockname())
        self.host = "{}:{}".format(*self.tcp.getsockname())

    def was_reached(self):
        return bool(select.select([self.tcp, self.udp], [], [], 0)[0])

    def close(self):
        self.tcp.close()
        self.udp.close()


@pytest.fixture
def listen():
    listeners = []
    yield lambda: listeners.append(Listener()) or listeners[-1]
    for listener in listeners:
        listener.close()


@pytest.fixture(scope="module")
def context(browser, tmp_path_factory):
    """With a profile, since Chromium connects ahead only then. What is barred is no fault here."""
    context = browser.browser_type.launch_persistent_context(
        tmp_path_factory.mktemp("profile"),
        executable_path=shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome"),
        args=["--no-proxy-server"],
    )
    context.add_init_script("onmessage = ({data}) => (window.hasRun ||= data === 'ran')")
    yield context
    context.close()


@pytest.fixture
def files_page(gateway, member, context):
    cookie = member.cookies["sandgate_session"]
    context.add_cookies([{"name": "sandgate_session", "value": cookie, "url": gateway.url}])

    def show(html):
        Workspace(member, "site").put("a.html", html.encode())
        page = context.new_page()
        page.goto(f"{gateway.url}/#/account/files/site")
        button(page, "a.html").click()
        return page

    yield show
    for page in context.pages[1:]:
        page.close()


def attempt(way, listener):
    return WAYS_OUT[way].replace("HOST", listener.host)


def content_of(page):
    return page.frame_locator(".isolated iframe").frame_locator("iframe")


@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_page_reaches_no_listener(gateway, files_page, listen, way):
    barred, control = listen(), listen()
    page = files_page("<script>top.postMessage('ran', '*')</script>" + attempt(way, barred))
    wait_until(lambda: page.evaluate("window.hasRun"))

    # Not isolated, the same page gets out. It starts later, so the first has had its time.
    free = page.context.new_page()
    free.goto(f"{gateway.url}/healthz")
    free.evaluate(
        "html => void setTimeout(() => document.write(html) || document.close())",
        attempt(way, control),
    )
    wait_until(control.was_reached)
    assert not barred.was_reached()
    assert page.url.startswith(gateway.url)


def test_a_page_runs_but_has_nothing_of_the_session(gateway, files_page):
    html = f"""<a href="#end">Down</a>
<form onsubmit="probe(); return false"><button>Try</button></form>
<p id="end"></p><script>
async function probe() {{
  const ways = [
    () => document.cookie, () => localStorage.length, () => parent.document, () => top.document,
    () => fetch("{gateway.url}/web/session", {{credentials: "include", mode: "no-cors"}}),
  ];
  const ends = await Promise.allSettled(ways.map(async (way) => way()));
  end.textContent = [origin, ...ends.map((each) => each.status)].join(" ");
}}
</script>"""
    content = content_of(files_page(html))
    content.get_by_role("link", name="Down").click()
    button(content, "Try").click()
    expect(content.locator("p")).to_have_text("null" + " rejected" * 5)


def test_firefox_cannot_seal_scripts_and_so_runs_none_unasked(gateway, member, listen, tmp_path):
    barred = {way: listen() for way in WAYS_OUT}
    files = Workspace(member, "site")
    text = "<p>The report</p>"
    files.put("a.html", (text + "".join(map(attempt, barred, barred.values()))).encode())
    control = listen()
    files.put("b.html", (text + attempt("webrtc in a new frame", control)).encode())
    with Firefox(tmp_path, gateway.url) as firefox:
        firefox.driver.add_cookie(
            {"name": "sandgate_session", "value": member.cookies["sandgate_session"]}
        )
        for name in ("a.html", "b.html"):
            firefox.driver.navigate("about:blank")
            wait_until(lambda: not firefox.run("return document.querySelector('#app')"))
            firefox.driver.navigate(f"{gateway.url}/#/account/files/site")
            firefox.click("button", name)
            wait_until(lambda: "The report" in firefox.text_within(".isolated iframe", "iframe"))
        assert not control.was_reached()
        firefox.click("button", "Run its scripts anyway")
        wait_until(control.was_reached)
    assert [way for way, listener in barred.items() if listener.was_reached()] == []
