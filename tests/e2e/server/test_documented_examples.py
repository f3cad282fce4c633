"""The examples of the README, the guide and the task pages run as written.

A page's `sh` and `python` blocks run in order in one shell, with only the server's address and the
key `sg-...` replaced. A `text` block shows what the block before it prints, and `...` in it stands
for any text. A block that cannot run here has a comment above it that starts with `Not run`.
"""

import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from decimal import Decimal

import openai
import pytest
from code_tool_support import analyst
from harness import BINARY, ROOT, Client, Gateway
from PIL import Image
from standin import Call, Reply, Usage

DOCUMENTED_URL = "http://127.0.0.1:8080"
BLOCK = re.compile(r"(<!-- Not run[^\n]*\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
END_OF_BLOCK = "=== end of block ==="


@dataclass
class Example:
    language: str
    code: str
    is_runnable: bool
    shown_output: str | None = None


def examples_of(page):
    examples = []
    for not_run, language, text in BLOCK.findall((ROOT / page).read_text()):
        if language == "text":
            examples[-1].shown_output = text
        else:
            examples.append(Example(language, text, language in ("sh", "python") and not not_run))
    return examples


def settings_of(page):
    return [example.code for example in examples_of(page) if example.language == "toml"]


def assert_matches(shown, printed):
    """Spacing may differ, since the columns of a table are as wide as its ids."""
    pieces = " ".join(shown.split()).split("...")
    pattern = ".*".join(re.escape(piece) for piece in pieces)
    assert re.fullmatch(pattern, " ".join(printed.split())), f"shown:\n{shown}\nprinted:\n{printed}"


def as_shell(example):
    if example.language == "python":
        return f"{sys.executable} - <<'END_OF_PYTHON'\n{example.code}END_OF_PYTHON\n"
    return example.code


class Reader:
    """Someone at a shell on the server's machine, just after its first start."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.folder = gateway.home
        self.key = re.search(r"sg-\w{40}", gateway.greeting)[0]

    def follow(self, page, then=(), **variables):
        """Runs the page and the examples in `then`, and returns all that they printed."""
        examples = [example for example in examples_of(page) if example.is_runnable] + list(then)
        script = "".join(f"{as_shell(example)}echo '{END_OF_BLOCK}'\n" for example in examples)
        script = script.replace(DOCUMENTED_URL, self.gateway.url).replace("sg-...", self.key)
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env={**self._environment(), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        outputs = done.stdout.split(END_OF_BLOCK)[:-1]
        for example, printed in zip(examples, outputs, strict=True):
            if example.shown_output is not None:
                assert_matches(example.shown_output, printed)
        return "".join(outputs)

    def balances(self):
        accounts = self.admin_get("/admin/accounts")
        return {account["name"]: Decimal(account["balance"]) for account in accounts}

    def admin_get(self, path):
        admin_key = re.search(r"sg-admin-\w+", self.gateway.greeting)[0]
        with Client(self.gateway.url, admin_key) as admin:
            return admin.call("GET", path)["data"]

    def _environment(self):
        return {
            **self.gateway.env,
            "PATH": f"{BINARY.parent}:{self.gateway.env['PATH']}",
            "SANDGATE_CONFIG": str(self.gateway.config_file),
        }


@pytest.fixture
def reader(request, tmp_path, providers):
    """The server has a key for Anthropic, unless the test names other providers."""
    provider_names = getattr(request, "param", ["anthropic"])
    # As on the pages, the server makes its own admin key, and keeps SQLite in the default folder.
    env = {
        **providers.env_for(*provider_names),
        "SANDGATE_ADMIN_KEY": None,
        "SANDGATE_DATABASE_URL": None,
    }
    gateway = Gateway(tmp_path, "[sandbox]\npool_size = 0\n", env)
    gateway.data = gateway.home / ".local/share/sandgate"
    with gateway:
        yield Reader(gateway)


def run_python(code):
    return Reply(calls=[Call("run_code", {"language": "python", "code": code})])


def assert_is_a_chart(path):
    with Image.open(path) as image:
        assert image.format == "PNG"
        assert len(image.convert("RGB").getcolors(2**24)) > 2


def test_the_readmes_example(reader, providers):
    code = "import matplotlib.pyplot as plt\nplt.plot([2, 3, 5])\nplt.savefig('primes.png')"
    providers.queue(run_python(code), Reply("Here is the plot."))
    printed = reader.follow("README.md")
    assert "Here is the plot." in printed and "primes.png" in printed


def test_the_example_of_the_agent_loop(reader, providers):
    (reader.folder / "sales.csv").write_text("region,units\nsouth,30\n")
    code = "import shutil\nshutil.copy('sales.csv', 'copy.csv')"
    providers.queue(run_python(code), Reply("Done."))
    printed = reader.follow("docs/agent.md")
    assert "Done." in printed and "copy.csv 22 bytes" in printed


def test_the_first_hour_ends_with_a_chart_and_two_charged_accounts(reader, providers):
    start = examples_of("docs/first-hour.md")[0]
    greeting = reader.gateway.greeting.split("Try it:")[0]
    assert_matches(start.shown_output, greeting.replace(reader.gateway.url, DOCUMENTED_URL))

    answer = "Air scatters blue light more than red light."
    providers.queue(Reply(answer, usage=Usage(input=14, output=10)))
    reader.follow("docs/first-hour.md")

    assert_is_a_chart(reader.folder / "chart.png")
    balances = reader.balances()
    assert Decimal("9.99") < balances["owner"] < 10
    assert Decimal("4.99") < balances["ada"] < 5


def test_claude_codes_settings_reach_the_model_and_are_charged_to_its_key(reader, providers):
    model = "claude-opus-5-5"
    # The SDK reads the same variables as Claude Code.
    ask = (
        "import anthropic\n"
        "messages = [{'role': 'user', 'content': 'Hello'}]\n"
        "client = anthropic.Anthropic()\n"
        f"client.messages.create(model='{model}', messages=messages, max_tokens=50)\n"
    )
    reader.follow("docs/coding-agents.md", then=[Example("python", ask, is_runnable=True)])

    assert [request.model for request in providers.requests] == [model]
    (usage,) = reader.admin_get("/admin/usage?group_by=key")
    assert usage["key_name"] == "coding-agent"


@pytest.mark.parametrize("reader", [["openai"]], indirect=True)
def test_codexs_settings_reach_the_model(reader, providers):
    (text,) = settings_of("docs/coding-agents.md")
    settings = tomllib.loads(text.replace(DOCUMENTED_URL, reader.gateway.url))

    client = openai.OpenAI(base_url=settings["openai_base_url"], api_key=reader.key)
    reply = client.responses.create(model="gpt-6.2-sol", input="Hello", store=False)

    assert reply.output_text == "Hello from the stand-in."
    assert providers.requests[0].model == "gpt-6.2-sol"


def test_an_uploaded_file_is_analysed_and_its_chart_is_downloaded(reader, providers):
    code = (
        "import pandas\n"
        "totals = pandas.read_csv('sales.csv').groupby('region').units.sum()\n"
        "totals.plot.bar().figure.savefig('units_by_region.png')\n"
        "print(totals.to_dict())"
    )
    answer = "The south sold most, with 30 units against 20 in the north."
    providers.queue(run_python(code), Reply(answer))
    reader.follow("docs/analyse-files.md", SANDGATE_KEY=reader.key)

    assert "{'north': 20, 'south': 30}" in providers.requests[1].tool_results[0].text
    assert_is_a_chart(reader.folder / "units_by_region.png")
    with Client(reader.gateway.url, reader.key) as owner:
        assert owner.call("GET", "/v1/workspaces")["data"] == []


def test_both_vendors_programs_upload_run_and_download(reader, providers):
    providers.responder = analyst
    reader.follow("docs/files.md")
    assert len(providers.requests) == 4


def test_a_team_gets_its_budgets_and_keeps_the_charges_of_a_member_who_left(reader, providers):
    providers.queue(Reply("Hello.", usage=Usage(input=8, output=12)))
    reader.follow("docs/run-a-team.md")

    (usage,) = reader.admin_get("/admin/usage?group_by=user")
    assert usage["user_name"] == "ada"
    balances = reader.balances()
    assert balances["research"] == 350 - Decimal(usage["cost"])
    assert balances["support"] == 40


def test_a_deployed_server_is_checked_backed_up_and_restored(reader):
    printed = reader.follow("docs/deploy.md")
    assert "Restored" in printed


@pytest.mark.parametrize("settings", settings_of("docs/deploy.md"), ids=["tls", "nginx"])
def test_the_settings_for_https_start_a_server_whose_links_have_its_public_url(tmp_path, settings):
    certificate = tmp_path / "certificate.pem"
    make_certificate = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes"]
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", tmp_path / "key.pem"]
    subprocess.run([*make_certificate, *names, *files], capture_output=True, check=True)

    # The harness's --listen beats the file's, so the server stays on loopback.
    with Gateway(tmp_path, settings.replace("/etc/sandgate", str(tmp_path))) as gateway:
        public_url = tomllib.loads(settings)["server"]["public_url"]
        assert f"{public_url}/#/join/" in gateway.run("admin", "sign-in-link").stdout
        assert gateway.url.startswith("https://") == ("tls_certificate" in settings)


def test_the_program_for_e2b(reader):
    printed = reader.follow("docs/e2b.md")
    assert "['7\\n']" in printed and "3 sales.csv" in printed
