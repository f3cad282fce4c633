"""What the vendors' guides and other people's clients do with the code tools, on any model."""

import asyncio
import base64
import io
import shutil
import subprocess
from pathlib import Path

import openai
import pytest
from code_tool_support import (
    ADD_UP,
    CODE_EXECUTION,
    SALES,
    TOTALS,
    VENDORS_MODELS,
    analyst,
    assert_only_grew,
    both_ways,
    code,
    interpreter,
    respond,
    results_of,
    send,
    upload,
)
from PIL import Image
from sdk_clients import anthropic_client, openai_client
from standin import Reply

CHART = """import os, pandas
chart = pandas.read_csv("/mnt/data/sales.csv").groupby("region").units.sum().plot.bar()
chart.figure.savefig(os.environ.get("OUTPUT_DIR", "/mnt/data") + "/output.png")
import matplotlib.pyplot as plt
plt.close()"""


@both_ways
@pytest.mark.parametrize("model", VENDORS_MODELS)
def test_openais_upload_run_and_download(user, providers, model, stream):
    providers.responder = analyst
    tool = interpreter(file_ids=[upload(user)], memory_limit="4g")
    response = respond(user, stream, model, tools=[tool], tool_choice="required", input="Add up.")

    (call,) = [item for item in response.output if item.type == "code_interpreter_call"]
    assert call.outputs[0].logs == TOTALS.decode()
    text = response.output[-1].content[0]
    (cited,) = text.annotations
    assert text.text[cited.start_index : cited.end_index] == "sandbox:/mnt/data/totals.txt"
    assert (cited.filename, cited.container_id) == ("totals.txt", call.container_id)
    content = openai_client(user).containers.files.content
    assert content.retrieve(cited.file_id, container_id=cited.container_id).read() == TOTALS


@both_ways
@pytest.mark.parametrize("model", VENDORS_MODELS)
def test_anthropics_upload_run_and_download(user, providers, model, stream):
    providers.responder = analyst
    files = anthropic_client(user).files
    file = files.upload(file=("sales.csv", SALES, "text/csv"))
    ask = [{"type": "text", "text": "Add up."}, {"type": "container_upload", "file_id": file.id}]
    history = [{"role": "user", "content": ask}]
    message = send(user, history, stream, model)

    (use,) = [block for block in message.content if block.type == "server_tool_use"]
    assert (use.name, use.input) == ("bash_code_execution", {"command": ADD_UP})
    (result,) = results_of(message)
    assert (result.type, result.return_code) == ("bash_code_execution_result", 0)
    (output,) = result.content
    assert files.retrieve_metadata(output.file_id).filename == "totals.txt"
    assert files.download(output.file_id).read() == TOTALS

    # The container has its copy, so the conversation outlasts the original.
    files.delete(file.id)
    history += [{"role": "assistant", "content": message.content}]
    history += [{"role": "user", "content": "Again."}]
    again = send(user, history, stream, model, container=message.container.id)
    assert results_of(again)[0].stdout == TOTALS.decode()
    assert_only_grew(providers)


@pytest.mark.parametrize("model", VENDORS_MODELS)
def test_both_examples_in_javascript(user, providers, model):
    providers.responder = analyst
    done = subprocess.run(
        [shutil.which("node"), "code_tools.test.js"],
        cwd=Path(__file__).parents[1] / "js",
        env={"GATEWAY_URL": user.url, "GATEWAY_KEY": user.key, "MODEL": model},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(providers.requests) == 12


def is_a_chart(content):
    with Image.open(io.BytesIO(content)) as image:
        return image.format == "PNG" and len(image.convert("RGB").getcolors(2**24)) > 2


def test_openais_chart_in_a_container_that_was_made_for_it(user, providers):
    client = openai_client(user)
    box = client.containers.create(name="test-container", memory_limit="4g")
    client.containers.files.create(box.id, file=("sales.csv", SALES))
    providers.queue(code(CHART, "python"), Reply("![Units](sandbox:/mnt/data/output.png)"))
    response = client.responses.create(
        model="gpt-4.1",
        tools=[{"type": "code_interpreter", "container": box.id}],
        tool_choice="required",
        include=["code_interpreter_call.outputs"],
        input="Use the python tool to chart the units.",
    )
    (cited,) = response.output[-1].content[0].annotations
    chart = client.containers.files.content.retrieve(cited.file_id, container_id=box.id).read()
    assert is_a_chart(chart)
    (image,) = [each for each in response.output[0].outputs if each.type == "image"]
    assert image.url == f"data:image/png;base64,{base64.b64encode(chart).decode()}"
    assert client.responses.retrieve(response.id).output == response.output


def test_anthropics_chart_through_the_beta_client(user, providers, tmp_path):
    beta, betas = anthropic_client(user).beta, ["code-execution-2025-08-25", "files-api-2025-04-14"]
    (tmp_path / "sales.csv").write_bytes(SALES)
    file = beta.files.upload(file=tmp_path / "sales.csv")
    providers.queue(code(CHART, "python"), Reply("Saved."))
    ask = [{"type": "text", "text": "Chart it."}, {"type": "container_upload", "file_id": file.id}]
    message = beta.messages.create(
        model="claude-sonnet-4-5",
        betas=betas,
        max_tokens=4096,
        messages=[{"role": "user", "content": ask}],
        tools=[{"type": "code_execution_20250825", "name": "code_execution"}],
    )
    (output,) = results_of(message)[0].content
    saved = tmp_path / beta.files.retrieve_metadata(output.file_id).filename
    beta.files.download(output.file_id).write_to_file(saved)
    assert is_a_chart((tmp_path / "output.png").read_bytes())


def test_anthropics_container_reuse_keeps_a_file_in_tmp(user, providers):
    providers.queue(code("echo 7 > /tmp/number.txt"), Reply("Saved."))
    box = send(user, "Save a number in /tmp/number.txt.").container.id
    square = code("echo $(($(cat /tmp/number.txt) ** 2))")
    providers.queue(square, Reply("49."), square, Reply("There is none."))
    assert results_of(send(user, "Square it.", container=box))[0].stdout == "49\n"
    assert "No such file" in results_of(send(user, "Square that."))[0].stderr


@both_ways
@pytest.mark.parametrize("tool", ["CodeInterpreterTool", "ShellTool"])
def test_the_openai_agents_sdk_over_two_turns(user, providers, tool, stream):
    import agents

    agents.set_tracing_disabled(True)
    providers.responder = analyst
    files = {"file_ids": [upload(user)]}
    settings = {
        "CodeInterpreterTool": {"tool_config": interpreter(**files)},
        "ShellTool": {"environment": {"type": "container_auto", **files}},
    }[tool]

    async def ask(agent, history):
        if not stream:
            return await agents.Runner.run(agent, history)
        result = agents.Runner.run_streamed(agent, history)
        async for _ in result.stream_events():
            pass
        return result

    async def converse():
        async with openai.AsyncOpenAI(base_url=f"{user.url}/v1", api_key=user.key) as client:
            model = agents.OpenAIResponsesModel(VENDORS_MODELS[0], client)
            agent = agents.Agent("Analyst", model=model, tools=[getattr(agents, tool)(**settings)])
            history = (await ask(agent, "Add up.")).to_input_list()
            return await ask(agent, [*history, {"role": "user", "content": "Again."}])

    assert "totals" in asyncio.run(converse()).final_output
    assert len(providers.requests) == 4
    assert_only_grew(providers)


@both_ways
@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
def test_langchain_over_two_turns(user, providers, vendor, stream):
    import langsmith
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    settings = {"model": VENDORS_MODELS[0], "api_key": user.key, "streaming": stream}
    if vendor == "openai":
        model = ChatOpenAI(base_url=f"{user.url}/v1", **settings).bind_tools([interpreter()])
    else:
        model = ChatAnthropic(base_url=user.url, max_tokens=4000, **settings)
        model = model.bind_tools([CODE_EXECUTION])
    providers.queue(code("n=41"), Reply("Set."), code("echo $((n + 1))"), Reply("Added."))
    with langsmith.tracing_context(enabled=False):
        history = [("user", "Set n.")]
        answer = model.invoke([*history, model.invoke(history), ("user", "Add one.")])
    (result,) = [block for block in answer.content_blocks if block["type"] == "server_tool_result"]
    assert "42\\n" in str(result["output"])
    assert_only_grew(providers)
