"""Azure, Bedrock and Vertex serve their makers' models, and stand in when a maker fails."""

import json
from decimal import Decimal

import anthropic
import openai
import pytest
from harness import Gateway
from provider_calls import CLAUDE, GEMINI, GPT, NO_POOL, ask, ask_stream, failure_of, spent, text_of
from standin import NO_RETRIES, Fault, Reply, Usage
from standin.cloud_sign_in import ACCESS_KEY, PLATFORM_TOKEN, ROLE, SECRET
from standin.clouds import CLOUD_KEY, OPERATOR, PLACE, REGION, Clouds

HAIKU = "claude-haiku-4-5"
HELLO = [{"role": "user", "content": "Hi"}]
ACCESS_KEYS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
ENTRA = {
    "AZURE_TENANT_ID": "tenant",
    "AZURE_CLIENT_ID": "app",
    "AZURE_AUTHORITY_HOST": "URL/entra/",
}
MACHINE = "machine_identity = true\n"


@pytest.fixture(scope="module")
def running_clouds():
    with Clouds() as running:
        yield running


@pytest.fixture
def clouds(running_clouds):
    running_clouds.reset()
    running_clouds.sign_ins.lifetime = 3600
    yield running_clouds
    assert running_clouds.refusals == running_clouds.cloud_refusals == []


def table(clouds, name, more=""):
    place = {
        "azure": f'endpoint = "{clouds.url}/azure/openai/v1/"',
        "bedrock": f'region = "{REGION}"\nbase_url = "{clouds.url}/bedrock"',
        "vertex": f'project = "acme-1"\nbase_url = "{clouds.url}/vertex"',
    }[name]
    return f"[providers.{name}]\n{place}\n{more}"


def gateway_with(folder, clouds, config, env):
    """In `env`, URL is the stand-in's address, and FOLDER has files of credentials."""
    person = {"type": "authorized_user", "refresh_token": SECRET}
    (folder / "token").write_text(PLATFORM_TOKEN + "\n")
    (folder / "service.json").write_text(json.dumps(clouds.sign_ins.service_account()))
    (folder / "person.json").write_text(
        json.dumps({**person, "token_uri": f"{clouds.url}/google/token"})
    )
    places = {"URL": clouds.url, "HOST": clouds.url.removeprefix("http://"), "FOLDER": str(folder)}
    for word, place in places.items():
        env = {name: value.replace(word, place) for name, value in env.items()}
    return Gateway(folder, NO_RETRIES + NO_POOL + config, env)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in, running_clouds):
    config = "".join(table(running_clouds, name) for name in ("azure", "bedrock", "vertex"))
    env = {
        **stand_in.env_for("openai", "anthropic", "gemini"),
        **ACCESS_KEYS,
        "AZURE_OPENAI_API_KEY": CLOUD_KEY,
        "GOOGLE_APPLICATION_CREDENTIALS": "FOLDER/service.json",
    }
    with gateway_with(tmp_path_factory.mktemp("clouds"), running_clouds, config, env) as running:
        yield running


def claude_client(user):
    return anthropic.Anthropic(base_url=user.url, api_key=user.key, max_retries=0)


def test_the_vendors_own_clients_accept_the_stand_in(clouds):
    clouds.sign_ins.granted["vertex"].append("token")
    dated = f"{HAIKU}-20251001"
    clients = {
        f"global.anthropic.{dated}-v1:0": anthropic.AnthropicBedrock(
            base_url=f"{clouds.url}/bedrock",
            aws_region=REGION,
            aws_access_key=ACCESS_KEY,
            aws_secret_key=SECRET,
        ),
        f"{HAIKU}@20251001": anthropic.AnthropicVertex(
            base_url=f"{clouds.url}/vertex/v1",
            region="global",
            project_id="acme-1",
            access_token="token",
        ),
        HAIKU: anthropic.AnthropicFoundry(
            base_url=f"{clouds.url}/azure/anthropic", api_key=CLOUD_KEY
        ),
    }
    for model, client in clients.items():
        clouds.queue(Reply("One two."))
        with client.messages.stream(model=model, max_tokens=50, messages=HELLO) as stream:
            assert stream.get_final_text() == "One two."
    azure = openai.AzureOpenAI(
        azure_endpoint=f"{clouds.url}/azure", api_key=CLOUD_KEY, api_version="2024-10-21"
    )
    assert azure.chat.completions.create(model="gpt-4.1-mini", messages=HELLO).choices


@pytest.mark.parametrize(
    ("model", "name_there"),
    [
        ("azure/gpt-4.1-mini", "gpt-4.1-mini"),
        ("azure/gpt-5-pro", "gpt-5-pro"),
        (f"azure/{HAIKU}", HAIKU),
        (f"bedrock/{HAIKU}", f"global.anthropic.{HAIKU}-20251001-v1:0"),
        ("bedrock/claude-opus-4-6", "global.anthropic.claude-opus-4-6-v1"),
        ("bedrock/claude-sonnet-5-5", "global.anthropic.claude-sonnet-5-5"),
        (f"vertex/{HAIKU}", f"{HAIKU}@20251001"),
        ("vertex/claude-sonnet-5-5", "claude-sonnet-5-5"),
        ("vertex/gemini-3.5-flash", "gemini-3.5-flash"),
    ],
)
def test_a_cloud_answers_in_every_dialect(clouds, user, model, name_there):
    clouds.responder = lambda _: Reply("Déjà vu, two three.")
    responses = openai.OpenAI(base_url=f"{user.url}/v1", api_key=user.key).responses
    with claude_client(user).messages.stream(model=model, max_tokens=99, messages=HELLO) as stream:
        streamed = stream.get_final_text()
    answers = {
        streamed,
        text_of(ask(user, model, max_tokens=99)),
        ask_stream(user, model, max_tokens=99).text,
        claude_client(user)
        .messages.create(model=model, max_tokens=99, messages=HELLO)
        .content[0]
        .text,
        responses.create(model=model, input="Hi", max_output_tokens=99).output_text,
    }
    assert answers == {"Déjà vu, two three."}
    assert {(call.cloud, call.model) for call in clouds.calls} == {
        (model.split("/")[0], name_there)
    }


def test_a_stream_in_frames_is_charged_by_its_count(clouds, user):
    clouds.queue(Reply("One two.", usage=Usage(input=1000, output=40)))
    assert ask_stream(user, f"bedrock/{HAIKU}").finish == "stop"
    assert spent(user) == Decimal("0.0012")


def test_an_exception_in_a_frame_ends_the_stream_with_an_error(clouds, user):
    clouds.queue(Reply("One two three.", error_after=1))
    stream = ask_stream(user, f"bedrock/{HAIKU}")
    assert stream.text.startswith("One") and stream.error and stream.finish is None


@pytest.mark.parametrize(
    ("model", "cloud"), [(GPT, "azure"), (CLAUDE, "azure"), (GEMINI, "vertex")]
)
def test_a_model_fails_over_from_its_maker_to_a_cloud(providers, clouds, user, model, cloud):
    providers.queue(Fault(503))
    reply = ask(user, model)
    assert text_of(reply) and len(providers.requests) == 1
    assert reply.json()["sandgate"]["route"]["model"] == f"{cloud}/{model.split('/')[1]}"


def test_a_request_for_a_tier_goes_to_no_cloud_that_lacks_it(providers, clouds, user):
    providers.queue(Fault(429))
    assert ask(user, "gpt-5.4", service_tier="flex").status_code == 429
    assert (clouds.calls, spent(user)) == ([], 0)


def test_a_cloud_that_lacks_the_model_passes_it_to_the_next(providers, clouds, user):
    providers.queue(Fault(529))
    clouds.barred_models = {HAIKU, f"global.anthropic.{HAIKU}-20251001-v1:0"}
    message = claude_client(user).messages.create(model=HAIKU, max_tokens=99, messages=HELLO)
    assert message.content[0].text
    assert [call.cloud for call in clouds.calls] == ["azure", "bedrock", "vertex"]


@pytest.mark.parametrize("cloud", ["azure", "bedrock", "vertex"])
def test_a_barred_model_is_free_and_keeps_the_operators_account_hidden(
    gateway, clouds, user, cloud
):
    clouds.barred_models = {"claude-sonnet-5-5", "global.anthropic.claude-sonnet-5-5"}
    body = {"model": f"{cloud}/claude-sonnet-5-5", "max_tokens": 99, "messages": HELLO}
    reply = user.post("/v1/messages", json=body)
    assert reply.status_code == 404 and reply.json()["type"] == "error"
    assert OPERATOR not in reply.text and PLACE not in reply.text and spent(user) == 0
    assert gateway.admin.call("GET", f"/admin/providers/{cloud}")["health"] == "ok"


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_betas_that_a_cloud_refuses_are_left_out_and_named(clouds, user, cloud):
    refused = "prompt-caching-scope-2026-01-05"
    reply = claude_client(user).beta.messages.with_raw_response.create(
        model=f"{cloud}/{HAIKU}",
        max_tokens=99,
        messages=HELLO,
        betas=["context-management-2025-06-27", refused, "advanced-tool-use-2025-11-20"],
    )
    assert clouds.calls[0].betas == ["context-management-2025-06-27", "tool-search-tool-2025-10-19"]
    assert refused in reply.headers["x-sandgate-dropped"]


def test_the_test_of_a_cloud_is_free(gateway, clouds):
    for cloud in ("azure", "bedrock", "vertex"):
        result = gateway.admin.call("POST", f"/admin/providers/{cloud}/test")
        assert result["ok"], result
    assert clouds.served == Usage()


def test_only_the_listed_deployments_are_used_under_their_names(tmp_path, clouds):
    clouds.deployments = {"our-mini": "gpt-5.4-mini"}
    config = table(clouds, "azure", 'deployments = { "gpt-5.4-mini" = "our-mini" }\n')
    with gateway_with(tmp_path, clouds, config, {"AZURE_OPENAI_API_KEY": CLOUD_KEY}) as gateway:
        user = gateway.new_user()
        assert text_of(ask(user, "gpt-5.4-mini")) and text_of(ask(user, "auto"))
        assert failure_of(ask(user, f"azure/{HAIKU}")) == (404, "model_not_found")
    assert [call.model for call in clouds.calls] == ["our-mini"] * 2


@pytest.mark.parametrize(
    ("cloud", "more", "env"),
    [
        ("azure", "", {**ENTRA, "AZURE_CLIENT_SECRET": SECRET}),
        ("azure", "", {**ENTRA, "AZURE_FEDERATED_TOKEN_FILE": "FOLDER/token"}),
        ("azure", MACHINE, {"AZURE_POD_IDENTITY_AUTHORITY_HOST": "URL/azure-vm"}),
        (
            "azure",
            MACHINE,
            {"IDENTITY_ENDPOINT": "URL/azure-app", "IDENTITY_HEADER": PLATFORM_TOKEN},
        ),
        (
            "bedrock",
            "",
            {
                "AWS_WEB_IDENTITY_TOKEN_FILE": "FOLDER/token",
                "AWS_ROLE_ARN": ROLE,
                "AWS_ENDPOINT_URL_STS": "URL/sts",
            },
        ),
        (
            "bedrock",
            "",
            {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": "URL/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "FOLDER/token",
            },
        ),
        ("bedrock", MACHINE, {"AWS_EC2_METADATA_SERVICE_ENDPOINT": "URL/ec2"}),
        ("vertex", "", {"GOOGLE_APPLICATION_CREDENTIALS": "FOLDER/service.json"}),
        ("vertex", "", {"GOOGLE_APPLICATION_CREDENTIALS": "FOLDER/person.json"}),
        ("vertex", MACHINE, {"GCE_METADATA_HOST": "HOST"}),
    ],
)
def test_each_way_of_signing_in_is_done_once_for_many_calls(tmp_path, clouds, cloud, more, env):
    granted = clouds.sign_ins.granted[cloud]
    before = len(granted)
    with gateway_with(tmp_path, clouds, table(clouds, cloud, more), env) as gateway:
        user = gateway.new_user()
        assert text_of(ask(user, HAIKU)) and text_of(ask(user, HAIKU))
    assert len(granted) == before + 1
    assert granted[-1] not in gateway.log() and SECRET not in gateway.log()


def test_bedrock_takes_its_own_key_and_a_geography(tmp_path, clouds):
    config = table(clouds, "bedrock", 'geography = "eu"\n')
    clouds.queue(Reply("Hi.", usage=Usage(input=1000, output=40)))
    with gateway_with(tmp_path, clouds, config, {"AWS_BEARER_TOKEN_BEDROCK": CLOUD_KEY}) as gateway:
        user = gateway.new_user(credit="100.00")
        assert text_of(ask(user, HAIKU)) and spent(user) == Decimal("0.00132")
    assert clouds.calls[0].model.startswith("eu.anthropic.")


def test_a_refused_sign_in_is_the_operators_to_mend(tmp_path, clouds):
    env = {**ENTRA, "AZURE_CLIENT_SECRET": "expired"}
    with gateway_with(tmp_path, clouds, table(clouds, "azure"), env) as gateway:
        user = gateway.new_user(credit="100.00")
        reply = ask(user, f"azure/{HAIKU}")
        assert failure_of(reply) == (502, "provider_key_rejected") and spent(user) == 0
        assert OPERATOR not in reply.text + gateway.log()
        assert "invalid_client" in gateway.admin.call("GET", "/admin/providers/azure")["last_error"]


def test_credentials_in_the_environment_alone_turn_no_cloud_on(tmp_path, clouds):
    env = {**ACCESS_KEYS, "AWS_REGION": REGION, "AZURE_OPENAI_API_KEY": CLOUD_KEY}
    with gateway_with(tmp_path, clouds, "", env) as gateway:
        assert "Providers: none" in gateway.greeting


def test_a_compatible_server_may_have_a_clouds_name(tmp_path, providers):
    config = NO_RETRIES + NO_POOL + providers.compatible_config("azure")
    with Gateway(tmp_path, config, providers.env_for("openai")) as gateway:
        user = gateway.new_user()
        assert text_of(ask(user, "azure/tiny"))
        providers.queue(Fault(503))
        assert failure_of(ask(user, GPT)) == (503, "provider_overloaded")


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('[providers.vertex]\nproject = "acme-1"', "needs credentials_file"),
        ('[providers.vertex]\nproject = "a"\ncredentials_file = "/nowhere"', "cannot be read"),
        ('[providers.bedrock]\nregion = "eu.example/x"', "letters, digits and -"),
        ('[providers.azure]\nendpoint = "acme"', "must be a URL"),
        (
            '[providers.azure]\nendpoint = "https://a.invalid"\ndeployments.gpt-4.1 = "x"',
            "in quotes",
        ),
    ],
)
def test_a_mistake_in_a_clouds_settings_is_named(tmp_path, config, complaint):
    started = Gateway(tmp_path, config).run("serve", "--listen", "127.0.0.1:0")
    assert started.returncode != 0 and complaint in started.stderr
