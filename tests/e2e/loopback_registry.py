"""A package registry on loopback that speaks enough of PyPI's and npm's protocols."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.gate.wait()
        kind, body = self.server.pages.get(self.path, ("text/plain", None))
        status = 404 if body is None else 200
        if authorization := self.headers.get("Authorization"):
            self.server.authorizations.append(authorization)
        if self.server.required_authorization not in (None, authorization):
            status, body = 401, None
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    do_POST = do_GET

    def log_message(self, *_):
        pass


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class Registry(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.requests = []
        self.pages = {}
        self.authorizations = []
        self.required_authorization = None
        self.gate = threading.Event()  # While it is cleared, requests get no answer.
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()

    @property
    def config(self):
        """The gateway's settings that make this its registry."""
        return f'[sandbox.packages]\npypi_url = "{self.url}/simple"\nnpm_url = "{self.url}"\n'

    def add_json(self, path, value):
        self.pages[path] = ("application/json", json.dumps(value).encode())

    def add_python_file(self, name, file_name, content):
        self.pages[f"/files/{file_name}"] = ("application/octet-stream", content)
        _, links = self.pages.get(f"/simple/{name}/", ("", b""))
        link = f'<a href="/files/{file_name}">{file_name}</a>'
        self.pages[f"/simple/{name}/"] = ("text/html", links + link.encode())

    def add_wheel(self, name, version, requires=(), padding=0):
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        files = {
            f"{name}.py": f"version = '{version}'\ndef main(): print('{name} ran')",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            f"{info}/PADDING": " " * padding,
            f"{info}/RECORD": "",
        }
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        self.add_python_file(name, f"{name}-{version}-py3-none-any.whl", packed.getvalue())

    def add_npm_package(self, name, version, **fields):
        manifest = {"name": name, "version": version, **fields}
        content = tarball(
            {
                "package/package.json": json.dumps(manifest),
                "package/index.js": f"exports.version = '{version}'",
            }
        )
        path = f"/{name}/-/{name}-{version}.tgz"
        self.pages[path] = ("application/octet-stream", content)
        dist = {"tarball": self.url + path, "shasum": hashlib.sha1(content).hexdigest()}
        _, earlier = self.pages.get(f"/{name}", ("", '{"versions": {}}'))
        versions = {**json.loads(earlier)["versions"], version: {**manifest, "dist": dist}}
        self.add_json(
            f"/{name}", {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        )
