"""`auto` by its table, through the API, the admin routes and the command line."""

import json
import signal
from decimal import Decimal

import pytest
from harness import Gateway, User
from standin import NO_RETRIES, Call, Fault, Reply, Usage, wait_until

CHAT = "/v1/chat/completions"
CODE = "Write a Python function that merges two sorted lists."
REVIEW = "Find the bug:\n```\nint half(int n) {\n  return n * 2;\n}\n```"
MATHS = "A train covers 180 km in 2 hours. How far does it get in 5 hours?"
GREETING = "Hello, good morning!"
PROMPTS = [
    (CODE, "code", "openai"),
    (REVIEW, "code_review", "anthropic"),
    (MATHS, "reasoning", "anthropic"),
    ("Load orders.csv and plot the mean price per category.", "data_analysis", "openai"),
    ("Escribe un cuento sobre un relojero que pierde una hora.", "writing", "openai"),
    ("Why do leaves change colour in autumn?", "knowledge", "gemini"),
    (GREETING, "simple", "deepseek"),
]
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
IMAGE = [{"type": "text", "text": CODE}, {"type": "image_url", "image_url": {"url": PIXEL}}]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_RETRIES + "[routing]\nuse_evidence = false\n[sandbox]\npool_size = 0\n"
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running


def request(content, model="auto", before=(), **fields):
    return {"model": model, "messages": [*before, {"role": "user", "content": content}], **fields}


def route(user, content, **options):
    return user.call("POST", "/v1/route", request(content, **options))


def answered_by(reply):
    return reply["sandgate"]["route"]["model"]


@pytest.mark.parametrize("text, task, provider", PROMPTS)
def test_each_task_goes_to_its_family_and_the_reply_says_why(user, providers, text, task, provider):
    preview = route(user, text)
    assert (preview["task"], providers.requests, user.balance()) == (task, [], 100)

    said = user.call("POST", CHAT, request(text))["sandgate"]["route"]
    assert [sent.provider for sent in providers.requests] == [provider]
    assert said["model"] == preview["model"] == f"{provider}/{providers.requests[0].model}"
    assert said["reason"].startswith(f"{task}, difficulty {preview['difficulty']:.2f}")


def test_an_image_goes_to_gemini(user, providers):
    assert answered_by(user.call("POST", CHAT, request(IMAGE))).startswith("gemini/")


def test_the_modes_are_ordered_by_price(user):
    modes = ["auto-cheap", "auto", "auto-best"]
    cheap, usual, best = (Decimal(route(user, MATHS, model=mode)["max_cost"]) for mode in modes)
    assert cheap < usual < best


def test_a_failing_provider_gives_way_to_the_first_fallback(user, providers):
    preview = route(user, CODE)
    providers.queue(Fault(503), provider="openai")
    assert answered_by(user.call("POST", CHAT, request(CODE))) == preview["fallbacks"][0]


def test_a_follow_up_keeps_the_task(user):
    before = [{"role": "user", "content": REVIEW}, {"role": "assistant", "content": "Shall I?"}]
    assert route(user, "yes, go on", before=before)["task"] == "code_review"


def test_a_tool_loop_stays_on_the_model_that_began_it(user, providers):
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    providers.queue(Reply(calls=[Call("look", {})]))
    first = user.call("POST", CHAT, request(CODE, model="gemini", tools=tools))
    message = first["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "3"}
    body = request(CODE, tools=tools)
    body["messages"] += [message, result]
    assert answered_by(user.call("POST", CHAT, body)) == answered_by(first)


@pytest.mark.parametrize(
    ("text", "usage", "stays"),
    [
        (MATHS, Usage(cache_write=36_000, output=5), True),
        (MATHS, Usage(cache_read=36_000, output=5), True),
        (MATHS, Usage(input=36_000, output=5), False),  # Claude caches only where it is told to.
        (CODE, Usage(input=36_000, output=5), True),
    ],
)
def test_a_warm_cache_keeps_the_conversation_on_its_model(user, providers, text, usage, stays):
    system = {"role": "system", "content": "Answer briefly and politely. " * 5000}
    sequel = CODE if text == MATHS else MATHS
    providers.queue(Reply("Here it is.", usage=usage))
    opening = request(text, before=[system])
    first = user.call("POST", CHAT, opening)
    before = [*opening["messages"], first["choices"][0]["message"]]
    second = user.call("POST", CHAT, request(sequel, before=before))
    assert (answered_by(second) == answered_by(first)) == stays
    assert route(user, sequel, before=[system])["model"] != answered_by(first)


def test_models_that_would_refuse_an_option_are_passed_over(tmp_path, providers):
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    forced = request(MATHS, model="auto-best", tools=tools, tool_choice="required")
    prefilled = request(MATHS, model="auto-best")
    prefilled["messages"].append({"role": "assistant", "content": "It gets"})
    config = NO_RETRIES + "[routing]\nfallbacks = 0\n"
    env = providers.env_for("anthropic")
    with Gateway(tmp_path, config, env) as gateway, gateway.new_user() as user:
        for body in (forced, prefilled):
            assert (
                "refuses an option" in user.call("POST", CHAT, body)["sandgate"]["route"]["reason"]
            )
        error = user.post("/v1/route", json=request(MATHS, n=2)).json()["error"]
        assert (error["code"], error["param"]) == ("unsupported_feature", "n")


def test_several_choices_go_to_a_model_that_gives_them(user):
    choice = route(user, MATHS, n=2)
    providers = {model.split("/")[0] for model in [choice["model"], *choice["fallbacks"]]}
    assert providers == {"openai", "gemini"}


def test_a_key_is_kept_to_its_models_even_outside_the_table(gateway, user, providers):
    limits = {"name": "narrow", "allowed_models": ["openai/gpt-5.4-mini"]}
    key = gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/keys", limits)
    with User(gateway.url, key["key"], user.account_id, key["id"]) as narrow:
        choice = route(narrow, MATHS)
    assert (choice["model"], choice["fallbacks"]) == ("openai/gpt-5.4-mini", [])


def test_max_cost_moves_to_a_cheaper_model_and_then_refuses(user, providers):
    choice = route(user, MATHS, max_cost="0.002")
    assert choice["model"] != route(user, MATHS)["model"]
    assert "over budget" in choice["reason"]
    assert Decimal(choice["max_cost"]) <= Decimal("0.002")

    refused = user.post(CHAT, json=request(MATHS, max_cost="0.000000001"))
    assert (refused.status_code, providers.requests) == (402, [])


def test_usage_shows_what_the_strongest_model_would_have_cost(gateway, user, providers):
    baseline = gateway.admin.call("GET", "/admin/routing")["baseline"]
    providers.responder = lambda _: Reply("Hi.", usage=Usage(input=20, output=10))
    user.call("POST", CHAT, request(GREETING, model=baseline))
    user.call("POST", CHAT, request(GREETING))
    routed, strongest = user.call("GET", "/v1/usage")["data"]
    assert routed["estimated_baseline_cost"] == strongest["cost"]
    assert Decimal(routed["cost"]) < Decimal(strongest["cost"])


@pytest.mark.parametrize(
    "provider", ["openai", "anthropic", "gemini", "deepseek", "openrouter", "local"]
)
def test_one_provider_is_enough(tmp_path, providers, provider):
    is_local = provider == "local"
    config = NO_RETRIES + (providers.compatible_config() if is_local else "")
    env = {} if is_local else providers.env_for(provider)
    with Gateway(tmp_path, config, env) as gateway, gateway.new_user() as user:
        for model in ["auto-cheap", "auto", "auto-best"]:
            for text in [GREETING, MATHS]:
                reply = user.call("POST", CHAT, request(text, model=model))
                assert answered_by(reply).startswith(f"{provider}/")
        if is_local:
            refused = user.post(CHAT, json=request(IMAGE))
            assert refused.status_code == 400
            assert "vision" in refused.json()["error"]["message"]


def test_the_operator_changes_part_of_the_table(tmp_path, providers):
    config = providers.compatible_config() + (
        '[routing.families.mine]\nstandard = ["local/tiny"]\n'
        '[routing.tasks.code]\nfamilies = ["mine"]\n'
    )
    with Gateway(tmp_path, config, providers.env) as gateway, gateway.new_user() as user:
        assert route(user, CODE)["model"] == "local/tiny"
        assert "LiveBench" in route(user, MATHS)["reason"]
        table = gateway.admin.call("GET", "/admin/routing")
        assert table["tasks"]["code"]["families"] == ["mine"]
        assert table["tasks"]["code"]["chosen_by"] == "table"
        assert table["current"]["code"]["strong"] == "local/tiny"
        assert table["current"]["simple"]["light"] == table["families"]["deepseek"]["light"][0]
        assert json.loads(gateway.run("route", "--json", CODE).stdout)["model"] == "local/tiny"


def test_a_reload_takes_a_good_table_and_keeps_it_after_a_bad_one(tmp_path, providers):
    def reload_with(baseline, model):
        gateway.config_file.write_text(
            f'[models."openai/new"]\ninput = 1\noutput = 2\n[routing]\nbaseline = "{baseline}"\n'
            f'[routing.families.gpt]\nstandard = ["{model}"]\nstrong = ["{model}"]\n'
        )
        gateway.process.send_signal(signal.SIGHUP)

    with Gateway(tmp_path, env=providers.env) as gateway, gateway.new_user() as user:
        reload_with("openai/new", "openai/new")
        wait_until(lambda: route(user, CODE)["model"] == "openai/new")

        reload_with("openai/gpt-4.1", "openai/misspelt")
        wait_until(lambda: "openai/misspelt" in gateway.log())
        assert route(user, CODE)["model"] == "openai/new"
        assert gateway.admin.call("GET", "/admin/routing")["baseline"] == "openai/new"


@pytest.mark.parametrize(
    "config, complaint",
    [
        ('[routing.tasks.code]\nfamilies = ["cloud"]', 'names "cloud"'),
        ("[routing.tasks.code]\nstrong_above = 7", "from 0 to 1"),
        ("[routing.tasks.coding]\nstrong_above = 1", "the nearest is `code`"),
        ('[routing.families.gpt]\nlight = ["openai/gpt-4.1-mni"]', "openai/gpt-4.1-mini"),
        ('[routing]\nbaseline = "openai/text-embedding-3-small"', "not the id of a chat model"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, config, complaint):
    gateway = Gateway(tmp_path, config)
    for command in [("serve", "--listen", "127.0.0.1:0"), ("route", CODE), ("config", "check")]:
        result = gateway.run(*command)
        assert result.returncode == 1
        assert complaint in result.stderr


def test_an_admin_tries_a_text(gateway, user, providers):
    trial = {"text": "now in Rust", "earlier": [CODE], "needs": ["vision"], "model": "auto-best"}
    choice = gateway.admin.call("POST", "/admin/routing/try", trial)
    assert (choice["task"], choice["model"].split("/")[0]) == ("code", "gemini")
    assert providers.requests == []

    for field, body in [
        ("text", {}),
        ("model", {"text": "hi", "model": "gpt"}),
        ("needs", {"text": "hi", "needs": ["wings"]}),
    ]:
        refused = gateway.admin.post("/admin/routing/try", json=body)
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, field)
    assert user.get("/admin/routing").status_code == 403
    assert user.post("/admin/routing/try", json=trial).status_code == 403


def test_the_command_agrees_with_the_server(gateway, user):
    printed = json.loads(gateway.run("route", "--json", "-", input=REVIEW).stdout)
    served = route(user, REVIEW)
    for field in ["task", "difficulty", "model", "fallbacks", "reason"]:
        assert printed[field] == served[field]


def test_the_command_needs_no_installation_and_no_key(tmp_path):
    fresh = Gateway(tmp_path, env={"SANDGATE_DATABASE_URL": None})
    result = fresh.run("route", "go on", "--after", MATHS, "--model", "auto-best")
    assert result.returncode == 0
    assert "reasoning (from an earlier turn)" in result.stdout
    assert "all assumed" in result.stdout
    assert not fresh.data.exists()
