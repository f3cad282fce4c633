"""An Anthropic key that can act in several workspaces needs the id of one with every call."""

from harness import Gateway
from provider_calls import CLAUDE, NO_POOL, ask, failure_of, text_of
from standin import KEYS, NO_RETRIES, Fault, StandIn

NEEDS_WORKSPACE = (
    "anthropic-workspace-id is required when authenticating with an identity-linked API key; "
    "send the id of the workspace this request acts in."
)


class IdentityLinked(StandIn):
    def _admit(self, request, wire, body):
        if request.headers.get("anthropic-workspace-id") != "wrkspc_ours":
            return Fault(400, NEEDS_WORKSPACE)
        return super()._admit(request, wire, body)


def test_the_setting_is_sent_and_a_callers_own_id_is_not(tmp_path):
    config = NO_POOL + '[providers.anthropic]\nworkspace_id = "wrkspc_ours"\n'
    with (
        IdentityLinked() as maker,
        Gateway(tmp_path, config, maker.env_for("anthropic")) as gateway,
    ):
        user = gateway.new_user()
        assert text_of(ask(user, CLAUDE))
        body = {"model": CLAUDE, "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
        user.call("POST", "/v1/messages", body, headers={"anthropic-workspace-id": "wrkspc_other"})
        assert gateway.admin.call("POST", "/admin/providers/anthropic/test")["ok"]


def test_the_error_and_the_doctor_name_the_missing_setting(tmp_path):
    with IdentityLinked() as maker:
        env = {"SANDGATE_ANTHROPIC_BASE_URL": maker.base_url("anthropic")}
        with Gateway(tmp_path, NO_RETRIES + NO_POOL, env) as gateway:
            keys = {"keys": [KEYS["anthropic"]]}
            gateway.admin.call("PUT", "/admin/providers/anthropic/keys", keys)
            reply = ask(gateway.new_user(), CLAUDE)
            assert failure_of(reply) == (502, "provider_key_rejected")
            assert "ANTHROPIC_WORKSPACE_ID" in reply.text
        assert "ANTHROPIC_WORKSPACE_ID" in gateway.run("doctor").stdout
        gateway.env["ANTHROPIC_WORKSPACE_ID"] = "wrkspc_ours"
        assert "ok      anthropic" in gateway.run("doctor").stdout
