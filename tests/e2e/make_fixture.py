"""Writes fixtures/NAME.tar.gz: a small data folder with something of every stored kind.

Run it once for each new stored format, as `python tests/e2e/make_fixture.py NAME`. It never
overwrites a fixture. test_released_data.py opens them all.
"""

import io
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from account_support import make_manager
from harness import Gateway
from standin import MODELS, Reply, StandIn
from web_client import WebUser, invite, runs

FIXTURES = Path(__file__).parent / "fixtures"
ENVIRONMENT = {"SANDGATE_MASTER_KEY": "a made-up master key for the fixtures"}
# The fixtures age, and nothing in them may expire.
CONFIG = "[requests]\nkeep_turns_days = 36500\n[api]\nresponse_retention_s = 1000000000\n"
CONFIG += "[workspaces]\ntemporary_days = 36500\n"
FILE = "/v1/workspaces/books/files/año/ventas.csv"
CONTENT = "región,unidades\nsur,30\n".encode()
SECRET = "made-up-secret"
HOSTS = {"hosts": ["api.example.com"]}
QUESTION = {"role": "user", "content": "Make a file."}
AGENT = {"model": f"{MODELS['anthropic']}:agent", "workspace": "books"}
TOP_UP_FILE = "account,amount\nDiseño,5\n"
KEY_FILE = "-----BEGIN KEY-----\nmade-up-line-of-a-key\n-----END KEY-----\n"


def fill(gateway, providers):
    """Returns what a reader needs to find it all again."""
    admin, user = gateway.admin, gateway.new_user("25.00")
    admin.call("PUT", "/admin/providers/gemini/keys", {"keys": ["made-up-provider-key-7391"]})
    admin.call("PUT", f"/admin/accounts/{user.account_id}/hosts", HOSTS)
    user.call("PUT", FILE, content=CONTENT)
    user.call("PUT", "/v1/secrets/TOKEN", {"value": SECRET})

    providers.queue(
        runs("echo hidden-round > made.txt; ln -s made.txt link", "bash"), Reply("Made.")
    )
    user.call("POST", "/v1/chat/completions", {**AGENT, "messages": [QUESTION]})
    providers.queue(Reply("Stored answer."))
    response = user.call(
        "POST", "/v1/responses", {"model": MODELS["openai"], "input": "Keep this."}
    )

    person = WebUser.new(gateway)
    chat = person.chat()
    providers.queue(Reply("Web answer."))
    chat.ask("A web question.")
    return {
        "key": user.key,
        "account_id": user.account_id,
        "balance": str(user.balance()),
        "ledger": user.call("GET", "/v1/ledger")["data"],
        "voucher": admin.call("POST", "/admin/vouchers", {"amount": "3.00"}),
        "response_id": response["id"],
        "username": person.session["username"],
        "conversation": chat.path,
    }


def fill_since_format_2(gateway, providers):
    admin, user = gateway.admin, gateway.new_user("25.00")
    admin.call("PATCH", f"/admin/accounts/{user.account_id}", {"name": "Diseño"})
    admin.call("POST", "/admin/topups", content=TOP_UP_FILE)
    make_manager(gateway, user)
    user.call("PUT", "/v1/secrets/KEY_FILE", {"value": KEY_FILE})

    conversations = {}
    for name, fields in {"stored": {}, "unstored": {"store": False}}.items():
        providers.queue(runs(f"echo > {name}.txt", "bash"), Reply(f"Made the {name} file."))
        request = {"model": AGENT["model"], "messages": [QUESTION], **fields}
        answer = user.call("POST", "/v1/chat/completions", request)["choices"][0]["message"]
        conversations[name] = {**request, "messages": [QUESTION, answer]}

    person = WebUser(gateway).join(invite(gateway)[1], "Ángel")
    chat = person.chat(keep_data_in_sandbox=True)
    providers.queue(runs("echo first > report.csv", "bash"), Reply("Made."))
    parts = chat.ask("Make a report.")["answer"]["parts"]
    (kept,) = (file for part in parts for file in part.get("kept", []))
    chat.upload("report.csv", b"second\n")
    return {
        "key": user.key,
        "key_id": user.key_id,
        "made_key": user.call("POST", "/v1/keys", {"name": "made by a key"})["key"],
        "conversations": conversations,
        "private_conversation": chat.path,
        "kept_file": f"{chat.path}/files/{kept['id']}",
    }


def fill_since_format_3(gateway, providers):
    user = gateway.new_user("25.00")
    form = {"files": {"file": ("año.csv", CONTENT)}, "data": {"purpose": "user_data"}}
    file = user.call("POST", "/v1/files", **form)
    expiry = {"anchor": "last_active_at", "minutes": 36500 * 24 * 60}
    wanted = {"name": "Diseño", "file_ids": [file["id"]], "expires_after": expiry}
    container = user.call("POST", "/v1/containers", wanted)

    providers.queue(runs("cp año.csv $OUTPUT_DIR/copy.csv", "bash"), Reply("Copied."))
    question = {"role": "user", "content": [{"type": "container_upload", "file_id": file["id"]}]}
    request = {
        "model": MODELS["anthropic"],
        "max_tokens": 1000,
        "tools": [{"type": "code_execution_20260521", "name": "code_execution"}],
        "messages": [question],
    }
    answer = user.call("POST", "/v1/messages", request)
    request["messages"].append({"role": "assistant", "content": answer["content"]})
    user.call("PUT", "/v1/secrets/BOUND", {"value": SECRET, **HOSTS})
    wanted = {"metadata": {"año": "2026"}, "pausedRetentionSeconds": 2**31 - 1}
    sandbox = user.call("POST", "/e2b/v2/sandboxes", wanted)
    tokens = {"E2b-Sandbox-Id": sandbox["sandboxID"], "X-Access-Token": sandbox["envdAccessToken"]}
    user.call("POST", "/e2b/files?path=kept.csv", content=CONTENT, headers=tokens)
    return {
        "sandbox_headers": tokens,
        "key": user.key,
        "file": file,
        "container": container,
        "conversation": {**request, "container": answer["container"]["id"]},
        "output_file_id": answer["content"][1]["content"]["content"][0]["file_id"],
    }


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(name):
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, StandIn() as providers:
        with Gateway(folder, CONFIG, {**providers.env, **ENVIRONMENT}) as gateway:
            facts = fill(gateway, providers)
            facts["since_format_2"] = fill_since_format_2(gateway, providers)
            facts["since_format_3"] = fill_since_format_3(gateway, providers)
        text = json.dumps(facts).encode()
        with tarfile.open(FIXTURES / f"{name}.tar.gz", "x:gz") as archive:
            archive.add(gateway.data, "data", filter=without_owner)
            member = tarfile.TarInfo("facts.json")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))


if __name__ == "__main__":
    main(sys.argv[1])
