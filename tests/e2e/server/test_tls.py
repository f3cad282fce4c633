"""HTTPS, built in and through the example nginx configuration."""

import signal

import httpx
import pytest
from harness import ADMIN_KEY, Gateway
from https_proxy import NGINX, example_nginx, make_certificate
from standin import MODELS, Gate, Reply, wait_until


def tls_config(folder):
    return f'[server]\ntls_certificate = "{folder}/certificate.pem"\ntls_key = "{folder}/key.pem"\n'


def https_client(url, key, trust):
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.Client(base_url=url, headers=headers, verify=trust, trust_env=False, timeout=60)


def check_streams_and_large_bodies(client, providers):
    gate = Gate(after=1)
    providers.queue(Reply("early late", gate=gate))
    messages = [{"role": "user", "content": "Hello"}]
    request = {"model": MODELS["openai"], "messages": messages, "stream": True}
    with client.stream("POST", "/v1/chat/completions", json=request) as reply:
        lines = reply.iter_lines()
        assert any("early" in line for line in lines)  # While the provider still holds the rest.
        gate.open()
        assert "data: [DONE]" in list(lines)

    content = bytes(range(256)) * 20_000
    client.put("/v1/workspaces/default/files/big.bin", content=content).raise_for_status()
    assert client.get("/v1/workspaces/default/files/big.bin").content == content


def test_built_in_tls_serves_and_takes_a_new_certificate_on_sighup(tmp_path, providers):
    trust = make_certificate(tmp_path)
    with Gateway(tmp_path, tls_config(tmp_path), providers.env) as gateway:
        assert gateway.url.startswith("https://")
        with https_client(gateway.url, gateway.new_user().key, trust) as client:
            check_streams_and_large_bodies(client, providers)
        with pytest.raises(httpx.TransportError):
            httpx.get(gateway.url.replace("https", "http") + "/healthz", trust_env=False)

        (tmp_path / "key.pem").write_text("nonsense")
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reload_refused" in gateway.log())
        assert https_client(gateway.url, ADMIN_KEY, trust).get("/healthz").status_code == 200

        new_trust = make_certificate(tmp_path)
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: '"reloaded"' in gateway.log())
        assert https_client(gateway.url, ADMIN_KEY, new_trust).get("/healthz").status_code == 200


def test_a_missing_certificate_is_named(tmp_path):
    refused = Gateway(tmp_path, tls_config(tmp_path)).run("config", "check")
    assert refused.returncode == 1
    assert "certificate.pem" in refused.stderr and "No such file" in refused.stderr


@pytest.mark.skipif(not NGINX.exists(), reason="nginx is not installed")
def test_the_nginx_example_does_not_buffer_streams(tmp_path, gateway, user, providers):
    trust = make_certificate(tmp_path)
    with example_nginx(tmp_path, gateway) as url, https_client(url, user.key, trust) as client:
        check_streams_and_large_bodies(client, providers)
