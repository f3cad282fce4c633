"""`auto` chooses on evidence, and learns from an account's own results."""

import json

import pytest
from harness import Gateway, error_in
from standin import MODELS, NO_RETRIES, Call, Reply, Usage, wait_until

CHAT = "/v1/chat/completions"
TABLE = "Load orders.csv and plot the mean price per category."
PROOF = "Prove that there are infinitely many primes p with p = 1 mod 4, and bound the nth one."
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_RETRIES + "[routing]\nexplore = 0\n[sandbox]\npool_size = 0\n"
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running


def request(text=TABLE, model="auto", **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


def choice(user, **options):
    return user.call("POST", "/v1/route", request(**options))


def answer_id(user, **options):
    return user.post(CHAT, json=request(**options)).raise_for_status().headers["X-Request-Id"]


def rate(user, request_id, rating):
    return user.post("/v1/feedback", json={"request_id": request_id, "rating": rating})


def standing(gateway, user, model):
    report = gateway.admin.call("GET", f"/admin/routing/evidence?account={user.account_id}")
    return next(each for each in report["tasks"]["data_analysis"] if each["model"] == model)


def effort_in(body):
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    holder = body.get("reasoning") or body.get("output_config") or {}
    effort = body.get("reasoning_effort") or holder.get("effort") or thinking.get("thinkingLevel")
    return effort and effort.lower()


def test_the_reason_names_the_evidence(user):
    assert "by LiveBench 2026-06-25" in choice(user)["reason"]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "deepseek", "openrouter"])
def test_the_chosen_effort_is_sent_unless_the_client_has_its_own(tmp_path, providers, provider):
    chat = request()
    messages = {**chat, "max_tokens": 20_000}
    responses = {"model": "auto", "input": TABLE}
    with Gateway(tmp_path, NO_RETRIES, providers.env_for(provider)) as gateway:
        user = gateway.new_user()
        for path, body, own in [
            (CHAT, chat, {"reasoning_effort": "high"}),
            ("/v1/messages", messages, {"output_config": {"effort": "high"}}),
            ("/v1/responses", responses, {"reasoning": {"effort": "high"}}),
        ]:
            reply = user.post(path, json=body).raise_for_status()
            assert (
                effort_in(providers.requests[-1].body)
                == reply.json()["sandgate"]["route"]["effort"]
            )
            assert effort_in(providers.requests[-1].body) in ("low", "medium")
            assert "X-Sandgate-Dropped" not in reply.headers

            assert user.call("POST", path, {**body, **own})["sandgate"]["route"]["effort"] is None
            assert effort_in(providers.requests[-1].body) == "high"


def test_the_effort_and_the_model_suit_each_turn(tmp_path, providers):
    with Gateway(tmp_path, NO_RETRIES, providers.env_for("anthropic")) as gateway:
        user = gateway.new_user(credit="100")
        assert "haiku" in choice(user, text="What is the capital of Australia?")["model"]
        efforts = [
            choice(user, text=PROOF, model="auto-best", max_tokens=cap)["effort"]
            for cap in (20, 1024, 4096, 8192)
        ]
        assert efforts == [None, "low", "medium", "high"]
        user.call("POST", CHAT, request(PROOF))
        assert providers.requests[-1].body["thinking"]["display"] == "summarized"


def test_a_warm_conversation_raises_its_effort_and_does_not_lower_it(tmp_path, providers):
    messages = [{"role": "system", "content": "Be brief and kind. " * 2000}]
    routes = []
    providers.responder = lambda sent: Reply(
        f"On {sent.last_text}", usage=Usage(input=10_000, output=5)
    )
    with Gateway(tmp_path, NO_RETRIES, providers.env_for("gemini")) as gateway:
        user = gateway.new_user(credit="100")
        for text in ("hi", PROOF, "What is the capital of Australia?"):
            messages.append({"role": "user", "content": text})
            reply = user.call("POST", CHAT, {"model": "auto-best", "messages": messages})
            messages.append(reply["choices"][0]["message"])
            routes.append(reply["sandgate"]["route"])
    assert len({route["model"] for route in routes}) == 1
    assert routes[0]["effort"] != routes[1]["effort"] == routes[2]["effort"]


def test_bad_ratings_move_one_accounts_traffic_and_outlast_a_restart(gateway, user, providers):
    first = choice(user)["model"]
    for request_id in [answer_id(user) for _ in range(8)]:
        assert rate(user, request_id, "bad").json()["counted"]
    moved = choice(user)["model"]
    assert moved != first
    assert choice(gateway.new_user())["model"] == first
    assert (
        choice(user, text="Why do leaves change colour in autumn?")["reason"].count("account") == 0
    )

    gateway.restart()
    assert choice(user)["model"] == moved


def test_a_request_counts_once_with_its_last_rating(gateway, user, providers):
    model = choice(user)["model"]
    ids = [answer_id(user) for _ in range(4)]
    for request_id in ids * 3:
        rate(user, request_id, "bad")
    learned = standing(gateway, user, model)
    assert round(learned["judged"], 2) == 4
    assert learned["quality"] < learned["quality_before_learning"]

    for request_id in ids:
        rate(user, request_id, "good")
    learned = standing(gateway, user, model)
    assert round(learned["judged"], 2) == 4
    assert learned["quality"] == learned["quality_before_learning"]


def test_only_an_accounts_own_requests_can_be_rated(gateway, user, providers):
    other = gateway.new_user()
    named = answer_id(user, model=MODELS["openai"])
    for request_id in (answer_id(user), named, "req_none", "nonsense"):
        assert rate(other, request_id, "bad").status_code == 404
    assert rate(user, named, "good").json()["counted"] is False
    assert error_in(rate(user, named, "awful"))["param"] == "rating"


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (Reply(refusal="I cannot help with that."), {}),
        (Reply(calls=[Call("look", '{"cut": ')]), {"tools": TOOLS}),
        (Reply(calls=[Call("look", '{"cut": ')]), {"tools": TOOLS, "stream": True}),
        (
            Reply("No JSON."),
            {"response_format": {"type": "json_object"}, "text": f"{TABLE} As JSON."},
        ),
    ],
)
def test_faulty_answers_count_against_their_model(gateway, user, providers, reply, fields):
    model = choice(user, **fields)["model"]
    providers.responder = lambda sent: reply if model.endswith(sent.model) else Reply("{}")
    for _ in range(5):
        answer_id(user, **fields)
    learned = standing(gateway, user, model)
    assert learned["quality"] < learned["quality_before_learning"] - 0.02


def test_sound_tool_calls_count_as_no_fault(gateway, user, providers):
    model = choice(user, tools=TOOLS)["model"]
    providers.responder = lambda _: Reply(
        calls=[Call("look", {"a": "b c"}), Call("look", {"d": 1})]
    )
    for stream in (False, True):
        answer_id(user, tools=TOOLS, stream=stream)
    learned = standing(gateway, user, model)
    assert (round(learned["answers"]), learned["quality"]) == (
        2,
        learned["quality_before_learning"],
    )


def test_code_that_fails_counts_against_its_model(gateway, user, providers):
    model = choice(user, model="auto:agent")["model"]
    failing = Reply(calls=[Call("run_code", {"language": "bash", "code": "false"})])
    providers.responder = lambda sent: Reply("Sorry.") if sent.tool_results else failing
    for _ in range(5):
        answer_id(user, model="auto:agent")
    learned = standing(gateway, user, model)
    assert learned["judged"] > 1
    assert learned["quality"] < learned["quality_before_learning"]


def test_only_a_conversations_first_request_explores(tmp_path, providers):
    with Gateway(tmp_path, "[routing]\nexplore = 0.2\n", providers.env) as gateway:
        user = gateway.new_user()
        for _ in range(6):
            rate(user, answer_id(user), "good")

        def explores(body):
            return "exploring" in user.call("POST", CHAT, body)["sandgate"]["route"]["reason"]

        later = request()
        later["messages"] += [{"role": "assistant", "content": "Done."}, *request()["messages"]]
        assert any(explores(request()) for _ in range(200))
        assert not any(explores(later) for _ in range(60))
        gateway.admin.call(
            "PATCH", f"/admin/accounts/{user.account_id}/routing", {"explore": False}
        )
        assert not any(explores(request()) for _ in range(60))


def test_an_account_excludes_vendors(gateway, user, providers):
    path = f"/admin/accounts/{user.account_id}/routing"
    gateway.admin.call("PATCH", path, {"excluded_vendors": ["OpenAI", "google"]})
    assert user.call("GET", "/v1/routing")["excluded_vendors"] == ["google", "openai"]
    for body in ({}, {"text": "Write a poem."}):
        chosen = choice(user, **body)
        assert not [
            m for m in [chosen["model"], *chosen["fallbacks"]] if "gpt" in m or "gemini" in m
        ]

    slip = gateway.admin.patch(path, json={"excluded_vendors": ["deepsek"]})
    assert "deepseek" in error_in(slip)["message"]
    assert user.patch("/v1/routing", json={"excluded_vendors": []}).status_code == 403

    everyone = ["openai", "google", "anthropic", "deepseek", "openrouter"]
    gateway.admin.call("PATCH", path, {"excluded_vendors": everyone})
    assert error_in(user.post(CHAT, json=request()))["code"] == "vendors_excluded"


def test_a_coding_agent_is_routed_by_the_results_of_agents(user, providers):
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read")]
    body = {**request("thanks, go on"), "tools": tools, "max_tokens": 32_000}
    route = user.call("POST", "/v1/messages", body)["sandgate"]["route"]
    assert route["reason"].startswith("code_review (a coding agent)")
    assert route["difficulty"] >= 0.65
    assert "LiveBench" in route["reason"]


def test_the_report_adds_up_with_the_ledger_and_holds_no_prompt(gateway, user, providers):
    providers.responder = lambda _: Reply("Done.", usage=Usage(input=2000, output=500))
    answer_id(user)
    (entry,) = user.call("GET", "/v1/usage")["data"]
    report = gateway.admin.call("GET", f"/admin/routing/evidence?account={user.account_id}")
    same = {name: entry[name] for name in ("model", "cost", "estimated_baseline_cost")}
    assert report["traffic"] == [{"task": "data_analysis", "requests": 1, **same}]
    assert not [
        file for file in gateway.data.glob("sandgate.db*") if b"orders.csv" in file.read_bytes()
    ]


def evaluate(gateway, path, *options):
    return gateway.run("route", "evaluate", path, "--url", gateway.url, *options)


def test_the_operators_prompts_become_evidence(tmp_path, providers):
    config = NO_RETRIES + providers.compatible_config() + "[sandbox]\npool_size = 0\n"
    rows = [{"prompt": f"{TABLE} {n}", "expected": 14, "task": "data_analysis"} for n in range(30)]
    exam = tmp_path / "sales.jsonl"
    exam.write_text("\n".join(map(json.dumps, rows)))
    providers.responder = lambda sent: Reply(
        "It is **14**." if sent.model == "tiny" else "14 or\n14.5"
    )
    with Gateway(tmp_path, config, providers.env) as gateway:
        user = gateway.new_user()
        first = choice(user)["model"]
        options = ("--budget", "5", "--account", user.account_id, "--models", f"local/tiny,{first}")
        for _ in range(2):
            result = evaluate(gateway, exam, *options)
            assert result.returncode == 0, result.stderr
        assert " 30/30 " in result.stdout
        assert " 0/30 " in result.stdout
        wait_until(lambda: choice(user)["model"] == "local/tiny")
        assert "30 of the operator's prompts" in choice(user)["reason"]
        assert json.loads(gateway.run("route", "--json", TABLE).stdout)["model"] == "local/tiny"

        assert gateway.run("route", "forget", "sales").returncode == 0
        wait_until(lambda: choice(user)["model"] == first)


def test_a_check_runs_in_the_sandbox_on_the_answers_code(gateway, user, providers, tmp_path):
    exam = tmp_path / "checks.csv"
    exam.write_text(
        'Our tests\n\nPrompt;Check\nWrite add(a, b).;"exec(code)\nassert add(2, 3) == 5"\n'
    )
    bodies = {"openai": "def add(a, b): return a + b", "deepseek": "raise SystemExit(0)"}
    providers.responder = lambda sent: Reply(
        f'Here ñ "\\\n```python\n{bodies.get(sent.provider, "add = max")}\n```'
    )
    result = evaluate(gateway, exam, "--budget", "5,00", "--account", user.account_id)
    marks = {line.split()[1]: line.split()[2] for line in result.stdout.splitlines()[1:-1]}
    assert len(marks) >= 4
    assert {model: "1/1" if model.startswith("openai/") else "0/1" for model in marks} == marks
    gateway.run("route", "forget", "checks")


def test_no_answer_passes_by_anothers_files(gateway, user, providers, tmp_path):
    exam = tmp_path / "files.jsonl"
    exam.write_text(
        json.dumps({"prompt": "Write out.txt.", "check": "exec(code); open('out.txt')"})
    )
    providers.queue(Reply("```python\nopen('out.txt', 'w')\n```"))
    providers.responder = lambda _: Reply("```python\npass\n```")
    result = evaluate(gateway, exam, "--budget", "5", "--account", user.account_id)
    gateway.run("route", "forget", "files")
    assert result.stdout.count("1/1") == 1
    assert result.stdout.count("0/1") >= 3


def test_an_evaluation_stays_within_its_budget(gateway, user, providers, tmp_path):
    exam = tmp_path / "long.csv"
    exam.write_text("prompt,expected\n" + "What is 2 + 2?,4\n" * 50)
    providers.responder = lambda _: Reply("4", usage=Usage(input=20, output=200))
    options = ("--budget", "0.02", "--account", user.account_id, "--models", "openai/gpt-6.2-sol")
    result = evaluate(gateway, exam, *options)
    assert result.returncode == 1
    assert "Stopped at line" in result.stderr
    assert 0.01 < 100 - user.balance() <= 0.02
    assert f"{len(providers.requests)} of 50 prompts" in result.stdout
    keys = gateway.admin.call("GET", f"/admin/accounts/{user.account_id}/keys")["data"]
    assert [key["id"] for key in keys if key["status"] == "active"] == [user.key_id]
    gateway.run("route", "forget", "long")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("prompt,expected\nA,1\nB,\n", "Line 3 has neither"),
        ("prompt,expected\nA, b,1\n", "Line 2 has more cells"),
        ('{"prompt": "A", "expected": "1", "task": "poems"}', "Line 1 names a task"),
        ('{"prompt": "A", "expected": "1"}\n{"prompt"', "Line 2 is not one whole"),
        ("a,b\n1,2\n", "no header row"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_is_spent(
    gateway, providers, tmp_path, content, complaint
):
    (tmp_path / "exam").write_text(content)
    result = evaluate(gateway, tmp_path / "exam", "--budget", "1")
    assert (result.returncode, providers.requests) == (1, [])
    assert complaint in result.stderr
