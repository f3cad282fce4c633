"""Three gateways behind nginx, on one PostgreSQL database and one S3 bucket."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from types import SimpleNamespace

import pytest
from account_support import user_id_of
from harness import Client, Gateway
from paid_requests import (
    Load,
    all_at_once,
    assert_verified,
    chat,
    cost_of,
    limited_key,
    use_all_of_the_cap,
)
from postgres import Postgres, find_programs
from seaweed import Seaweed
from standin import Gate, Reply, Usage, wait_until
from web_client import WebUser
from workspace_client import Workspace

NGINX = shutil.which("nginx", path="/usr/sbin:/usr/local/sbin:/usr/bin:/usr/local/bin")
CONFIG = "[credits]\nlease_s = 4\nhold_wait_s = 1\n[sandbox]\npool_size = 0\n"
CONFIG += "[workspaces]\nlease_s = 2\n"
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream nodes {{ {servers} }}
  server {{
    listen 127.0.0.1:{port};
    location / {{ proxy_pass http://nodes; proxy_http_version 1.1; proxy_buffering off; }}
  }}
}}
"""

pytestmark = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx_before(nodes, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    servers = " ".join(f"server {node.url.split('//')[1]} max_fails=0;" for node in nodes)
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(servers=servers, port=port))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


class LoadWithUploads(Load):
    def __init__(self, url, user):
        super().__init__(url, user)
        self.confirmed_files = {}

    def jobs(self):
        return [*super().jobs(), (self.user.key, self._upload)]

    def wait_for_progress(self):
        files = len(self.confirmed_files)
        super().wait_for_progress()
        wait_until(lambda: len(self.confirmed_files) > files)

    def _upload(self, client, turn):
        name, content = f"file-{turn}", os.urandom(1000)
        reply = Workspace(client).try_put(name, content)
        assert reply.is_success or reply.status_code in (409, 502, 503), reply.text
        if reply.is_success:
            self.confirmed_files[name] = content
        return reply.is_success


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, stand_in):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        database = stack.enter_context(Postgres())
        bucket = stack.enter_context(Seaweed())
        env = {
            **bucket.env(),
            "SANDGATE_DATABASE_URL": database.database_of(folder),
            "SANDGATE_MASTER_KEY": "made-up-master-key-for-the-cluster-0123456789",
        }
        config = CONFIG + stand_in.compatible_config()
        nodes = [Gateway(folder / name, config, env) for name in "abc"]
        for node in nodes:
            stack.push(node)
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(Gateway.start, nodes))
        greetings = [node.greeting for node in nodes]
        url = stack.enter_context(nginx_before(nodes, folder))
        yield SimpleNamespace(
            url=url, nodes=nodes, database=database, bucket=bucket, greetings=greetings
        )


@pytest.fixture(autouse=True)
def dearest_answers(providers):
    providers.responder = use_all_of_the_cap


def on_each_node(cluster, key):
    return [Client(node.url, key) for node in cluster.nodes]


def test_nodes_that_start_together_make_one_owner(cluster):
    assert sum('account "owner"' in greeting for greeting in cluster.greetings) == 1
    assert cluster.nodes[0].admin.call("GET", "/admin/accounts/owner")["balance"] == "10.00"


def test_racing_through_all_nodes_never_overspends(cluster, providers):
    user = cluster.nodes[0].new_user("0.042")
    statuses = all_at_once(cluster.url, user.key, 150)
    assert set(statuses) == {200, 402}
    assert 19 <= statuses[200] == len(providers.requests)
    assert (user.balance(), user.held()) == (Decimal("0.042") - cost_of(providers.served), 0)
    assert_verified(cluster.nodes[1])


@pytest.mark.concurrent
def test_caps_and_rates_count_across_nodes(cluster, providers):
    first = cluster.nodes[0]
    user = first.new_user()
    capped = limited_key(first, user, spending_cap="0.0105")
    assert set(all_at_once(cluster.url, capped.key, 30)) == {200, 402}
    assert Decimal("0.008") < cost_of(providers.served) <= Decimal("0.0105")

    rated = limited_key(first, user, requests_per_minute=7)
    assert all_at_once(cluster.url, rated.key, 30) == {200: 7, 429: 23}

    clients = on_each_node(cluster, limited_key(first, user, tokens_per_minute=1900).key)
    assert [chat(client).status_code for client in clients] == [200, 200, 429]


def test_a_revocation_on_one_node_holds_on_all(cluster):
    user = cluster.nodes[0].new_user()
    clients = on_each_node(cluster, user.key)
    assert [chat(client).status_code for client in clients] == [200] * 3
    cluster.nodes[1].admin.call("DELETE", f"/admin/keys/{user.key_id}")
    assert [chat(client).status_code for client in clients] == [401] * 3


def test_a_sign_in_and_a_sign_out_hold_on_all_nodes(cluster):
    user = WebUser.new(cluster.nodes[0])

    def statuses(cookie):
        clients = on_each_node(cluster, None)
        return [each.get("/v1/credits", headers={"Cookie": cookie}).status_code for each in clients]

    [cookie] = [f"{name}={value}" for name, value in user.cookies.items()]
    assert statuses(cookie) == [200] * 3
    user.call("DELETE", "/web/session")
    assert statuses(cookie) == [401] * 3


def test_a_dead_nodes_holds_expire_and_a_live_ones_stay(cluster, providers):
    first, second, doomed = cluster.nodes
    user = first.new_user("1")
    on_first, on_second, on_doomed = on_each_node(
        cluster, limited_key(first, user, concurrency=2).key
    )
    gate = Gate()
    providers.queue(*[Reply("Hi.", usage=Usage(input=1, output=1), gate=gate)] * 2)
    with ThreadPoolExecutor(2) as pool:
        try:
            survivor = pool.submit(chat, on_first)
            pool.submit(chat, on_doomed)
            gate.wait_reached(2)
            one_hold = user.held() / 2
            assert chat(on_second).status_code == 429

            doomed.kill()
            doomed.start()
            wait_until(lambda: user.held() < 2 * one_hold)
            wait_until(lambda: chat(on_second).status_code == 200)
            assert user.held() == one_hold
        finally:
            gate.open()
    assert survivor.result().status_code == 200
    assert user.balance() == 1 - Decimal("0.002005") - Decimal("0.000003")
    assert_verified(second)


def test_nothing_confirmed_is_lost_when_a_node_and_the_database_crash(cluster, providers):
    first, _, doomed = cluster.nodes
    user = first.new_user("1000")
    load = LoadWithUploads(cluster.url, user)
    with load.running():
        doomed.kill()
        load.wait_for_progress()
        doomed.start()
        cluster.database.crash()
        assert chat(user).status_code == 503
        cluster.database.start()
        load.wait_for_progress()
    wait_until(lambda: user.held() == 0)
    load.assert_counted_once(len(providers.requests))
    assert_verified(doomed)
    assert cluster.bucket.objects_of(first)
    workspace = Workspace(Client(cluster.url, user.key))
    assert {name: workspace.get(name) for name in load.confirmed_files} == load.confirmed_files


@contextmanager
def frozen_writer(cluster, account_id):
    """Keeps the locks of a node that froze in the middle of a top-up."""
    url = cluster.nodes[0].env["SANDGATE_DATABASE_URL"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([find_programs() / "psql", "-XqAt", url], **pipes) as session:
        session.stdin.write(
            "BEGIN; SELECT pg_advisory_xact_lock(hashtext('sandgate'), hashtext(current_schema()));"
            f"SELECT 'locked' FROM accounts WHERE id = '{account_id}' FOR NO KEY UPDATE;\n"
        )
        session.stdin.flush()
        assert "locked\n" in iter(session.stdout.readline, "")
        yield


def test_a_frozen_node_delays_only_the_account_that_it_has_locked(cluster, providers):
    node = cluster.nodes[0]
    locked, other = node.new_user(), node.new_user()
    limited = limited_key(node, other, requests_per_minute=1000, concurrency=5)
    with ThreadPoolExecutor(1) as pool:
        with frozen_writer(cluster, locked.account_id):
            waiting = pool.submit(chat, locked)
            for client in (*on_each_node(cluster, other.key), *on_each_node(cluster, limited.key)):
                assert chat(client).status_code == 200
            assert not waiting.done()
        assert waiting.result().status_code == 200
    assert_verified(node)


def test_an_allowance_holds_across_nodes(cluster):
    node = cluster.nodes[0]
    user = node.new_user()
    node.admin.call("PATCH", f"/admin/users/{user_id_of(node, user)}", {"spending_cap": "0.042"})
    assert set(all_at_once(cluster.url, user.key, 90)) == {200, 402}
    assert Decimal("0.038") <= 10 - user.balance() <= Decimal("0.042")
