"""Real things for the ids and names in a request, each made when it is first needed."""

import io
import os
import re
import zipfile
from functools import cached_property

from harness import ADMIN_KEY, Client
from standin import KEYS, MODELS, Call, Reply

PASSWORD = "a made-up password 123"
# No model of this provider is asked anything, so its keys can be spoilt.
SPARE_PROVIDER = "openrouter"
DRAW = "echo '<svg xmlns=\"http://www.w3.org/2000/svg\"/>' > chart.svg"


class World:
    def __init__(self, gateway, providers):
        self.gateway = gateway
        self.providers = providers
        self.admin = gateway.admin
        self.user = gateway.new_user(credit="1000.00")
        self.username = f"ada-{os.urandom(4).hex()}"

    def credentials(self, path, access):
        if access == "public":
            return {}
        if re.match("/v1/(account|members|invitations|routing)", path):
            self.admin.call("PATCH", f"/admin/users/{self.member}", {"is_manager": True})
            return self.session
        if path.startswith("/web/"):
            return self.session
        return {"Authorization": f"Bearer {ADMIN_KEY if access == 'admin' else self.user.key}"}

    def path_parameters(self, path):
        """Each depends on the segment before it."""
        pairs = re.findall(r"([\w-]+)/\{(\w+)\}", path)
        if path == "/admin/models/{id}":
            self.admin.call("PUT", "/admin/models/openai/spare", {"input": 1, "output": 2})
            return {"id": "openai/spare"}
        if path.startswith("/v1/files/"):
            return {"id": self.stored_file}
        if path.startswith("/v1/containers/"):
            ids = {"id": self.container, "file": self.container_file}
            return {name: ids[name] for _, name in pairs}
        if path.endswith("/files/{file}"):  # A chart is one of a conversation's kept files.
            return {"id": self.conversation, "file": self.chart}
        is_provider_key = path.startswith("/admin/providers/")
        return {
            name: self.provider_key if is_provider_key and kind == "keys" else self._one_of(kind)
            for kind, name in pairs
        }

    def body(self, path, example):
        """The example, with real values in place of those that end in "..."."""
        if path.endswith("/import"):
            return self.archive
        if not isinstance(example, dict):
            return example
        if path == "/web/sign-up":
            return {"username": self.username, "password": PASSWORD}
        if path == "/web/previews":
            page = f"/v1/workspaces/{example['workspace']}/files/{example['path']}"
            self._as_member("PUT", page, "<p>Hello")
        if "username" in example:
            assert self.session  # Made first, since it voids the member's other links.
        return {
            name: self._field(name) if name == "username" or str(value).endswith("...") else value
            for name, value in example.items()
        }

    def _one_of(self, kind):
        return {
            "accounts": lambda: self.user.account_id,
            "assets": lambda: re.search(r"/assets/([^\"']+)", self.user.get("/").text)[1],
            "charts": lambda: self.chart,
            "conversations": lambda: self.conversation,
            "files": lambda: "notes.txt",
            "keys": lambda: self.user.call("POST", "/v1/keys", {"name": "spare"})["id"],
            "mcp-servers": lambda: self.tool_server,
            "projects": lambda: self._as_member("POST", "/web/projects", {"name": "A"}).json()[
                "id"
            ],
            "members": lambda: self._as_member("POST", "/v1/members", {"name": "other"}).json()[
                "id"
            ],
            "models": lambda: MODELS["openai"],
            "payments": lambda: self.user.call("POST", "/v1/credits/checkout", {"amount": "5"})[
                "id"
            ],
            "requests": lambda: self.user.get("/v1/files/none").headers["X-Request-Id"],
            "providers": lambda: SPARE_PROVIDER,
            "responses": lambda: self.response,
            "secrets": lambda: self.secret,
            "turns": lambda: self.turn,
            "users": lambda: self.member,
            "vouchers": lambda: self.voucher["id"],
            "workspaces": lambda: self.workspace,
        }[kind]()

    def _field(self, name):
        return {
            "call_id": lambda: self.turn.replace("turn", "call"),
            "request_id": lambda: self._one_of("requests"),
            "url": lambda: f"{self.gateway.url}/mcp",
            "code": lambda: self.voucher["code"],
            "current_password": lambda: PASSWORD,
            "entry_id": lambda: self.charge,
            "file_id": lambda: self.stored_file,
            "password": lambda: PASSWORD,
            "token": self._new_link,
            "username": lambda: self.username,
        }[name]()

    def _new_link(self):
        link = self.admin.call("POST", f"/admin/users/{self.member}/sign-in-link")
        return link["path"].rpartition("/")[2]

    @cached_property
    def member(self):
        path = f"/admin/accounts/{self.user.account_id}/users"
        return self.admin.call("POST", path, {"name": "member"})["id"]

    @cached_property
    def session(self):
        form = {"token": self._new_link(), "username": self.username, "password": PASSWORD}
        with Client(self.gateway.url, None) as browser:
            reply = browser.post("/web/links/redeem", json=form)
        cookie = reply.headers["set-cookie"].partition(";")[0]
        return {"Cookie": cookie, "X-CSRF-Token": reply.json()["csrf_token"]}

    def _as_member(self, method, path, body=None):
        with Client(self.gateway.url, None) as browser:
            reply = browser.request(method, path, json=body, headers=self.session)
        return reply.raise_for_status()

    @cached_property
    def conversation(self):
        return self._as_member("POST", "/web/conversations", {}).json()["id"]

    @cached_property
    def turn(self):
        self.providers.queue(Reply(calls=[Call("run_code", {"language": "bash", "code": DRAW})]))
        path = f"/web/conversations/{self.conversation}/turns"
        message = {"text": "Draw.", "model": MODELS["openai"]}
        return self._as_member("POST", path, message).json()["turn"]["id"]

    @cached_property
    def chart(self):
        path = f"/web/conversations/{self.conversation}/turns/{self.turn}/events"
        return re.search(r'"(file_\w+)"', self._as_member("GET", path).text)[1]

    @cached_property
    def tool_server(self):
        """The gateway's own MCP server, whose header a later PUT of the same URL keeps."""
        server = {"url": self._field("url"), "header": f"Authorization: Bearer {self.user.key}"}
        path = f"/admin/accounts/{self.user.account_id}/mcp-servers/own"
        return self.admin.call("PUT", path, server)["name"]

    @cached_property
    def response(self):
        body = {"model": MODELS["openai"], "input": "Hello"}
        return self.user.call("POST", "/v1/responses", body)["id"]

    @cached_property
    def charge(self):
        assert self.response
        return self.user.call("GET", "/v1/usage")["data"][0]["id"]

    @cached_property
    def voucher(self):
        order = {"amount": "1.00", "confirm_repeat": True}
        return self.admin.call("POST", "/admin/vouchers", order)["data"][0]

    @cached_property
    def secret(self):
        return self.user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value"})["name"]

    @cached_property
    def workspace(self):
        self.user.call("PUT", "/v1/workspaces/reports/files/notes.txt", content=b"notes")
        return "reports"

    @cached_property
    def stored_file(self):
        form = {"files": {"file": ("notes.txt", b"notes")}, "data": {"purpose": "user_data"}}
        return self.user.call("POST", "/v1/files", **form)["id"]

    @cached_property
    def container(self):
        return self.user.call("POST", "/v1/containers", {"name": "notes"})["id"]

    @cached_property
    def container_file(self):
        path = f"/v1/containers/{self.container}/files"
        return self.user.call("POST", path, {"file_id": self.stored_file})["id"]

    @cached_property
    def provider_key(self):
        keys = {"keys": [f"{KEYS[SPARE_PROVIDER]}-second"]}
        provider = self.admin.call("PUT", f"/admin/providers/{SPARE_PROVIDER}/keys", keys)
        return next(key["id"] for key in provider["keys"] if key["source"] == "admin")

    @cached_property
    def archive(self):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("notes.txt", "other notes")
        return buffer.getvalue()
