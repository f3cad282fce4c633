"""Other gateways, installed on request and run on loopback with telemetry off."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from load import Target, free_port, listening

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sandgate"
CLEAN_PATH = "/usr/local/bin:/usr/bin:/bin"

# Portkey has no setting for the address that it listens on.
LOOPBACK_ONLY = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port, "127.0.0.1", ...rest.filter((x) => typeof x === "function"));
};
"""

# The wheel's gateway picks its own port. It has no keys and no database.
TENSORZERO_VERSION = "2026.6.0"
SERVE_TENSORZERO = """
import sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], async_setup=False,
    clickhouse_url=None, postgres_url=None, valkey_url=None,
)
print(gateway.base_url, flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def tensorzero(folder, provider, body):
    programs = CACHE / "tensorzero" / "bin"
    if not programs.exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    install = [programs / "pip", "install", "--quiet", f"tensorzero=={TENSORZERO_VERSION}"]
    subprocess.run(install, check=True)
    config = Path(folder) / "tensorzero.toml"
    config.write_text(f"""
gateway = {{disable_pseudonymous_usage_analytics = true, observability.enabled = false}}
models.fixed.routing = ["nginx"]
[models.fixed.providers.nginx]
type = "openai"
model_name = "{body["model"]}"
api_base = "{provider}/v1/"
""")
    with subprocess.Popen(
        [programs / "python", "-c", SERVE_TENSORZERO, config],
        env={"OPENAI_API_KEY": "made-up", "RUST_LOG": "error"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = process.stdout.readline().strip()
            if not url.startswith("http://127.0.0.1:"):
                raise RuntimeError(f"TensorZero did not start: {url}")
            named = {**body, "model": "tensorzero::model_name::fixed"}
            yield f"TensorZero {TENSORZERO_VERSION}", Target(url, {}, named, "/chat/completions")
        finally:
            process.kill()


@contextlib.contextmanager
def portkey(folder, provider, body):
    home = CACHE / "portkey"
    package = home / "node_modules" / "@portkey-ai" / "gateway"
    if not package.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", home]
        subprocess.run([*install, "@portkey-ai/gateway"], check=True)
    (home / "loopback.cjs").write_text(LOOPBACK_ONLY)
    port = free_port()
    command = ["node", "-r", home / "loopback.cjs", package / "build" / "start-server.js"]
    env = {"PATH": CLEAN_PATH, "NODE_ENV": "production"}
    headers = {
        "Authorization": "Bearer made-up",
        "x-portkey-provider": "openai",
        "x-portkey-custom-host": f"{provider}/v1",
    }
    version = subprocess.check_output(["jq", "-r", ".version", package / "package.json"], text=True)
    log = Path(folder) / "portkey.log"
    with listening([*command, f"--port={port}", "--headless"], port, log, env=env) as url:
        yield f"Portkey {version.strip()}", Target(url, headers, body)


@contextlib.contextmanager
def litellm(folder, provider, body):
    programs = CACHE / "litellm" / "bin"
    if not (programs / "litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", "litellm[proxy]"], check=True)
    config = Path(folder) / "litellm.yaml"
    config.write_text(f"""
model_list:
  - model_name: {body["model"]}
    litellm_params: {{model: openai/{body["model"]}, api_base: "{provider}/v1", api_key: made-up}}
litellm_settings: {{telemetry: false}}
""")
    port = free_port()
    key = "sk-made-up-for-the-benchmark-0123456789"
    env = {
        "PATH": CLEAN_PATH,
        "HOME": str(folder),
        "LITELLM_MASTER_KEY": key,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        "LITELLM_LOG": "ERROR",
    }
    command = [programs / "litellm", "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    ask_version = "import importlib.metadata as m; print(m.version('litellm'))"
    version = subprocess.check_output([programs / "python", "-c", ask_version], text=True)
    with listening(command, port, Path(folder) / "litellm.log", env=env, cwd=folder) as url:
        yield f"LiteLLM {version.strip()}", Target(url, {"Authorization": f"Bearer {key}"}, body)
