"""A small HTTP service on loopback, for a test to stand in for a hosted one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LocalService:
    """A subclass has answer(request, body), which gives a status, a body and perhaps headers."""

    is_down = False

    def __enter__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply, *headers = (
                    (503, "") if service.is_down else service.answer(self, body)
                )
                is_text = isinstance(reply, str)
                self.send_response(status)
                self.send_header("Content-Type", "text/html" if is_text else "application/json")
                for name, value in headers:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((reply if is_text else json.dumps(reply)).encode())

            do_GET = do_POST = serve  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
