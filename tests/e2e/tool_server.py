"""An MCP server made with the official SDK, on loopback. It wants a token."""

import contextlib
import socket
import threading

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.types import ToolAnnotations
from standin import wait_until
from standin.hosted import PIXEL
from starlette.responses import Response

TOKEN = "made-up-token-0123456789"
HEADER = f"Authorization: Bearer {TOKEN}"
READ_ONLY = ToolAnnotations(read_only_hint=True)


def make_server(calls):
    server = MCPServer("crm", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY)
    def find(name: str) -> str:
        """Finds a customer."""
        calls.append(("find", name))
        return f"{name} lives in <img src=x onerror=alert(1)>Lugo. Seen with {TOKEN}."

    @server.tool()
    def erase(name: str) -> str:
        """Erases a customer."""
        calls.append(("erase", name))
        return f"{name} is gone."

    @server.tool(name="export.all", annotations=READ_ONLY, structured_output=False)
    def export(size: int):
        return [Image(data=PIXEL, format="png"), "x" * size]

    return server


@contextlib.contextmanager
def tool_server(**options):
    """Yields its URL, and the list of the calls that it got."""
    calls = []
    app = make_server(calls).streamable_http_app(**options)

    async def guarded(scope, receive, send):
        token = dict(scope.get("headers", [])).get(b"authorization", b"").decode()
        is_allowed = scope["type"] != "http" or token == f"Bearer {TOKEN}"
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(guarded, log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", calls
        finally:
            server.should_exit = True
            thread.join()
