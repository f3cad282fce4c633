"""Code as models write it runs at the first try, through the agent loop, with default settings."""

import json
import tomllib
from pathlib import Path

import pytest
from harness import SHARED, Gateway
from standin import MODELS, Call, Reply

SAMPLE = SHARED / "interpreter-jobs.json"
EVERYDAY = tomllib.loads(Path(__file__).with_name("everyday_jobs.toml").read_text())
NO_SAMPLE = pytest.param(None, marks=pytest.mark.skip(reason=f"{SAMPLE} is not there"))


def sample_jobs():
    if not SAMPLE.exists():
        return [NO_SAMPLE]
    return [pytest.param(job, id=job["name"]) for job in json.loads(SAMPLE.read_text())]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    with Gateway(tmp_path_factory.mktemp("gateway"), "", stand_in.env) as running:
        yield running


def check(job, user, providers):
    language = job.get("language", "python")
    calls = [Call("run_code", {"language": language, "code": code}) for code in job["cells"]]
    providers.queue(*(Reply(calls=[call]) for call in calls), Reply("Done."))
    question = {"role": "user", "content": "Work it out."}
    request = {"model": f"{MODELS['openai']}:agent", "messages": [question]}
    runs = user.call("POST", "/v1/chat/completions", request)["sandgate"]["executions"]
    assert [run["status"] for run in runs] == ["ok"] * len(calls), [run["stderr"] for run in runs]
    assert job["expect"] in runs[-1]["stdout"]
    assert job["expect"] in providers.requests[-1].tool_results[-1].text


@pytest.mark.parametrize("job", sample_jobs())
def test_a_sample_job(job, user, providers):
    check(job, user, providers)


@pytest.mark.parametrize("name", EVERYDAY)
def test_an_everyday_job(name, user, providers):
    check(EVERYDAY[name], user, providers)
