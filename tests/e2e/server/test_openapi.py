"""/openapi.json describes every route truly, and no request made from it gets a 5xx."""

import json
import os
import re
import subprocess

import pytest
import requests
import schemathesis
from api_world import World
from harness import ROOT, Client, Gateway
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import (
    content_type_conformance,
    not_a_server_error,
    response_schema_conformance,
)
from standin import MODELS, NO_RETRIES
from stripe_support import Stripe

CASES = int(os.environ.get("SANDGATE_API_CASES", "5"))
SEED = 1
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
# Generated package names must not be looked up anywhere.
CONFIG = NO_RETRIES + "[sandbox]\npool_size = 0\n[sandbox.packages]\nenabled = false\n"
CONFIG += '[catalogue]\nsource = "/dev/null"\n[web]\nsign_up = true\n'


def operations_of(document):
    return {
        f"{method.upper()} {path}": operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


def without_repeats(members):
    """A second schema or path of the same name would silently replace the first."""
    names = [name for name, _ in members]
    assert {name for name in names if names.count(name) > 1} == set()
    return dict(members)


SOURCE = ROOT / "gateway" / "main" / "openapi.json"
DOCUMENT = json.loads(SOURCE.read_text(), object_pairs_hook=without_repeats)
OPERATIONS = operations_of(DOCUMENT)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    folder = tmp_path_factory.mktemp("gateway")
    with Stripe() as stripe, Gateway(folder, CONFIG, {**stand_in.env, **stripe.env}) as running:
        yield running


@pytest.fixture(scope="module")
def description(gateway):
    with Client(gateway.url, None) as anyone:
        return anyone.call("GET", "/openapi.json")


@pytest.fixture(scope="module")
def schema(gateway, description):
    loaded = schemathesis.openapi.from_dict(description)
    # The tests bring their own credentials.
    loaded.config.update(base_url=gateway.url)
    loaded.config.generation.update(with_security_parameters=False)
    return loaded


def resolved(value):
    if "$ref" not in value:
        return value
    kind, name = value["$ref"].removeprefix("#/components/").split("/")
    return DOCUMENT["components"][kind][name]


def test_every_route_is_described_with_its_access_and_no_other(description):
    """The server takes the routes and their access from its route table, not from the file."""
    served = {name: each["x-access"] for name, each in operations_of(description).items()}
    written = {name: each["x-access"] for name, each in OPERATIONS.items()}
    assert served == written, "gateway/main/openapi.json must have an entry for each route"
    for name, operation in OPERATIONS.items():
        assert resolved(operation["responses"]["200"])["content"], name


def test_every_route_names_the_credentials_that_it_takes():
    for name, operation in OPERATIONS.items():
        if operation["x-access"] == "public":
            expected = []
        elif " /web/" in name:
            expected = [{"session": []}]
        else:
            expected = [{"key": []}, {"session": []}]
        assert operation.get("security", DOCUMENT["security"]) == expected, name


def test_the_description_is_valid(schema, description):
    schema.validate()
    for kind, name in re.findall(r"#/components/(\w+)/(\w+)", json.dumps(description)):
        assert name in description["components"][kind]


def test_the_description_has_the_version_of_the_program(gateway, description):
    printed = subprocess.check_output([gateway.binary, "--version"], env=gateway.env, text=True)
    assert description["info"]["version"] in printed.split()


def send(case, headers):
    with requests.Session() as session:
        session.trust_env = False
        response = case.call(session=session, headers=headers, allow_redirects=False, timeout=120)
    case.validate_response(response, checks=CHECKS)
    return response


def example_case(operation, written, world):
    fields = {"path_parameters": world.path_parameters(operation.path)}
    if "requestBody" in written:
        media_type, content = next(iter(written["requestBody"]["content"].items()))
        fields["body"] = world.body(operation.path, content.get("example"))
        fields["media_type"] = media_type
    return operation.Case(**fields)


def make_real(case, example):
    """Takes a generated request past the first look-ups. False if it has none."""
    case.path_parameters = example.path_parameters
    if isinstance(case.body, dict) and "model" in case.body:
        is_chat = not re.match("/v1/(embeddings|images|audio|moderations)", case.path)
        models = list(MODELS.values())[:-1] if is_chat else [example.body.get("model")]
        case.body["model"] = models[len(str(case.body)) % len(models)]
        return True
    return bool(example.path_parameters)


def modes_for(path, written):
    """A path parameter or a raw body may be anything, so it has no invalid values."""
    has_json_body = "application/json" in written.get("requestBody", {}).get("content", {})
    has_query = any(resolved(each)["in"] == "query" for each in written.get("parameters", []))
    if has_json_body or has_query:
        return list(GenerationMode)
    return [GenerationMode.POSITIVE] if "{" in path else []


def send_generated(cases, example, headers):
    @seed(SEED)
    @settings(
        max_examples=CASES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def survives(case):
        send(case, headers)
        if make_real(case, example):
            send(case, headers)

    survives()


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_example_and_generated_requests(gateway, stand_in, schema, name):
    stand_in.reset()
    method, path = name.split()
    stand_in.strict = not path.startswith("/v1/audio/trans")  # A generated upload has no file name.
    operation = schema[path][method]
    world = World(gateway, stand_in)
    headers = world.credentials(path, operation.definition.raw["x-access"])
    example = example_case(operation, OPERATIONS[name], world)
    response = send(example, headers)
    assert response.status_code == 200, response.text

    for mode in modes_for(path, OPERATIONS[name]):
        send_generated(operation.as_strategy(generation_mode=mode), example, headers)
