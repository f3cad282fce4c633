"""The blocks, items and containers of both vendors' code tools."""

import itertools
from datetime import UTC, datetime, timedelta

import anthropic
import openai
import pytest
from code_tool_support import (
    CODE_EXECUTION,
    EDITOR,
    MODEL,
    VENDORS_MODELS,
    assert_only_grew,
    both_ways,
    code,
    interpreter,
    respond,
    results_of,
    send,
    upload,
)
from sdk_clients import anthropic_client, openai_client
from standin import Call, Reply


def test_a_container_keeps_its_variables_for_any_conversation_and_dialect(user, providers):
    box = openai_client(user).containers.create(name="maths").id
    providers.queue(code("x = 41", "python"), Reply("Set."))
    respond(user, tools=[{"type": "code_interpreter", "container": box}], input="Set x.")
    providers.queue(code("x += 1; print(x)", "python"), Reply("It is 42."))
    message = send(user, "Add one.", container=box)
    assert (results_of(message)[0].stdout, message.container.id) == ("42\n", box)
    assert message.container.expires_at - datetime.now(UTC) < timedelta(minutes=21)
    assert message.content[0].id.startswith("srvtoolu_")
    assert message.content[0].input == {"command": "python3 - <<'EOF'\nx += 1; print(x)\nEOF"}
    run = {"container": box, "language": "python", "code": "print(x)"}
    assert user.call("POST", "/v1/executions", run)["stdout"] == "42\n"


def test_a_file_that_is_named_in_every_turn_is_copied_once(user, providers):
    tools = [interpreter(file_ids=[upload(user)])]
    providers.queue(code("echo west,1 >> sales.csv"), Reply("Added."))
    first = respond(user, tools=tools, input="Add a row.")
    providers.queue(code("ls; tail -n 1 sales.csv"), Reply("Here."))
    second = respond(user, tools=tools, input="Show it.", previous_response_id=first.id)
    assert second.output[0].outputs[0].logs == "sales.csv\nwest,1\n"


def test_a_file_that_code_has_moved_does_not_come_back(user, providers):
    tools = [interpreter(file_ids=[upload(user)])]
    providers.queue(code("mv sales.csv old.csv"), Reply("Moved."), code("ls"), Reply("Here."))
    first = respond(user, tools=tools, input="Rename it.")
    second = respond(user, tools=tools, input="List.", previous_response_id=first.id)
    assert second.output[0].outputs[0].logs == "old.csv\n"


def test_files_are_cited_if_they_exist_with_a_link_or_without(user, providers):
    providers.queue(
        code("echo > 'old (1).txt'; echo > 'é b.txt'; echo > plain.txt; echo > gone.txt"),
        code("rm gone.txt"),
        Reply("[a](sandbox:/mnt/data/%C3%A9%20b.txt) [b](sandbox:/mnt/data/plain.txt.bak)"),
        Reply("See [it](sandbox:/mnt/data/old (1).txt)."),
    )
    first = respond(user, tools=[interpreter()], input="Write.")
    spans = {each.filename: each.end_index for each in first.output[-1].content[0].annotations}
    assert spans.keys() == {"é b.txt", "plain.txt", "old (1).txt"}
    assert (spans["é b.txt"], spans["old (1).txt"]) == (36, 0)
    second = respond(user, tools=[interpreter()], input="Link.", previous_response_id=first.id)
    assert [each.filename for each in second.output[-1].content[0].annotations] == ["old (1).txt"]


@pytest.mark.parametrize("store", [False, True])
def test_the_hosted_shell_streams_its_items_and_takes_them_back(user, providers, store):
    providers.queue(code("echo out; echo err >&2; echo 1 > kept; false"), Reply("It failed."))
    tools = [{"type": "shell", "environment": {"type": "container_auto"}}]
    history = [{"role": "user", "content": "Run."}]
    fields = {"model": MODEL, "tools": tools, "store": store}
    with openai_client(user).responses.stream(
        input=history, tool_choice={"type": "shell"}, **fields
    ) as stream:
        events, response = list(stream), stream.get_final_response()
    call, output = response.output[:2]
    (result,) = output.output
    assert (call.type, call.call_id) == ("shell_call", output.call_id)
    assert (result.stdout, result.stderr, result.outcome.exit_code) == ("out\n", "err\n", 1)

    def of_type(name):
        return [event for event in events if event.type == f"response.{name}"]

    assert [event.command for event in of_type("shell_call_command.done")] == call.action.commands
    pieces = [event.delta.stdout or "" for event in of_type("shell_call_output_content.delta")]
    assert "".join(pieces) == "out\n"
    assert of_type("shell_call_output_content.done")[0].item_id == output.id
    assert of_type("output_text.annotation.added")[0].annotation.filename == "kept"

    providers.queue(code("cat kept"), Reply("One."))
    history += [item.to_dict() for item in response.output] + [{"role": "user", "content": "Read."}]
    items = respond(user, input=history, **fields).output
    (again,) = [item for item in items if item.type == "shell_call_output"]
    assert again.output[0].stdout == "1\n"
    assert_only_grew(providers)


@both_ways
def test_the_editor_creates_changes_and_shows_files(user, providers, stream):
    path, text = "notes/a b.txt", "one\nit's $HOME `x`\nCALL\nEDITOR\n"
    edits = [
        {"command": "create", "path": path, "file_text": text},
        {"command": "str_replace", "path": path, "old_str": "$HOME", "new_str": "é\n"},
        {"command": "view", "path": f"/mnt/data/{path}", "view_range": [2, 3]},
        {"command": "str_replace", "path": path, "old_str": "absent", "new_str": ""},
        {"command": "view", "path": "missing.txt"},
    ]
    providers.queue(Reply(calls=[Call(EDITOR, edit) for edit in edits]), Reply("Edited."))
    message = send(user, "Edit.", stream)

    assert message.stop_reason == "end_turn"
    uses = [block for block in message.content if block.type == "server_tool_use"]
    assert [(use.name, use.input) for use in uses] == [(EDITOR, edit) for edit in edits]
    created, replaced, viewed, unmatched, missing = results_of(message)
    assert created.is_file_update is False
    assert replaced.lines == ["-it's $HOME `x`", "+it's é", "+ `x`"]
    assert (replaced.old_start, replaced.old_lines, replaced.new_lines) == (2, 1, 2)
    assert (viewed.content, viewed.start_line, viewed.total_lines) == ("it's é\n `x`", 2, 5)
    assert (unmatched.error_code, missing.error_code) == ("invalid_tool_input", "file_not_found")
    assert providers.requests[-1].tool_results[2].text == "Lines 2 to 3 of 5:\nit's é\n `x`"

    history = [{"role": "user", "content": "Edit."}]
    history += [{"role": "assistant", "content": message.content}]
    send(user, [*history, {"role": "user", "content": "Thanks."}])
    assert_only_grew(providers)


def test_only_the_top_of_a_new_output_folder_is_returned(user, providers):
    providers.queue(
        code('cd "$OUTPUT_DIR"; mkdir deep; echo | tee a.txt deep/b.txt ~-/c.txt; cd ~-'),
        code("import os\nprint(os.listdir(os.environ['OUTPUT_DIR']))", "python"),
        code("1", "cobol"),
        Reply("Done."),
    )
    first, second, third = results_of(send(user, "Write."))
    files = anthropic_client(user).files
    assert [files.retrieve_metadata(each.file_id).filename for each in first.content] == ["a.txt"]
    assert (second.stdout, second.content) == ("[]\n", [])
    assert third.error_code == "invalid_tool_input"


def test_a_shell_that_stayed_in_an_output_folder_still_delivers(user, providers):
    providers.queue(code('cd "$OUTPUT_DIR"'), code("echo > a.txt"), Reply("Done."))
    assert [len(result.content) for result in results_of(send(user, "Write."))] == [0, 1]


def test_the_model_hears_of_files_that_the_user_did_not_get(user, providers):
    edit = Call(EDITOR, {"command": "create", "path": "$OUTPUT_DIR/b.txt", "file_text": "b"})
    providers.queue(
        code("echo > a.txt"), Reply(calls=[edit]), code("cp a.txt $OUTPUT_DIR"), Reply("Done.")
    )
    assert results_of(send(user, "Write."))[1].error_code == "invalid_tool_input"
    told = ["OUTPUT_DIR" in result.text for result in providers.requests[-1].tool_results]
    assert told == [True, True, False]


def test_a_run_that_is_too_slow_ends_as_each_vendor_says(user, providers):
    slow = Reply(
        calls=[Call("run_code", {"language": "bash", "code": "sleep 9", "timeout_s": 0.2})]
    )
    providers.queue(slow, Reply("Too slow."), slow, Reply("Too slow."))
    assert results_of(send(user, "Wait."))[0].error_code == "execution_time_exceeded"
    tools = [{"type": "shell", "environment": {"type": "container_auto"}}]
    assert respond(user, tools=tools, input="Wait.").output[1].output[0].outcome.type == "timeout"


def test_the_code_interpreters_events_come_in_the_vendors_order(user, providers):
    providers.queue(code("echo 1 | tee a.txt"), Reply("/mnt/data/a.txt"))
    responses = openai_client(user).responses
    stream = responses.create(model=MODEL, tools=[interpreter()], input="Go.", stream=True)
    names = [event.type.removeprefix("response.") for event in stream]
    assert " ".join(name for name, _ in itertools.groupby(names)) == (
        "created in_progress output_item.added code_interpreter_call.in_progress "
        "code_interpreter_call_code.delta code_interpreter_call_code.done "
        "code_interpreter_call.interpreting code_interpreter_call.completed output_item.done "
        "output_item.added content_part.added output_text.delta output_text.annotation.added "
        "output_text.done content_part.done output_item.done completed"
    )


def test_the_older_python_tool_returns_every_file(user, providers):
    providers.queue(code("open('a.txt', 'w').write('made');", "python"), Reply("Done."))
    message = send(user, "Write.", tools=[{**CODE_EXECUTION, "type": "code_execution_20250522"}])
    (result,) = results_of(message)
    assert (message.content[0].name, result.type) == ("code_execution", "code_execution_result")
    assert anthropic_client(user).files.download(result.content[0].file_id).read() == b"made"
    assert EDITOR not in providers.requests[0].tools


def test_a_container_or_file_that_is_not_ones_own_is_not_found(gateway, user, providers):
    theirs, file = send(user, "Hello.").container.id, upload(user)
    assert send(user, "Hello again.", container=theirs).container.id == theirs
    deleted = openai_client(user).containers.create(name="gone").id
    openai_client(user).containers.delete(deleted)
    providers.reset()
    stranger = gateway.new_user()
    for who, box in [(stranger, theirs), (user, deleted), (user, "container_011CPR5CNjB747bTd")]:
        with pytest.raises(anthropic.NotFoundError):
            send(who, "Hello.", container=box)
        shell = {
            "type": "shell",
            "environment": {"type": "container_reference", "container_id": box},
        }
        for tool in ({"type": "code_interpreter", "container": box}, shell):
            with pytest.raises(openai.NotFoundError):
                respond(who, stream=True, tools=[tool], input="Hello.")
    with pytest.raises(openai.NotFoundError):
        respond(stranger, tools=[interpreter(file_ids=[file])], input="Hello.")
    with pytest.raises(anthropic.NotFoundError):
        send(
            stranger, [{"role": "user", "content": [{"type": "container_upload", "file_id": file}]}]
        )
    assert providers.requests == []


def test_a_conversation_outlives_its_container_unless_it_names_it(user, providers):
    containers = openai_client(user).containers
    box = containers.create(name="brief").id
    providers.queue(code("echo > old.txt"), Reply("Made."))
    first = respond(user, tools=[{"type": "code_interpreter", "container": box}], input="Make.")
    containers.delete(box)
    providers.queue(code("touch new.txt; ls"), Reply("Made."))
    call = respond(user, tools=[interpreter()], input="On.", previous_response_id=first.id).output[
        0
    ]
    assert (call.outputs[0].logs, call.container_id != box) == ("new.txt\n", True)


def runs_in(request):
    calls = [call for turn in request.turns for call in turn.calls]
    return [(call.name, call.arguments) for call in calls], str(request.tool_results)


@pytest.mark.parametrize("model", VENDORS_MODELS)
def test_the_model_sees_runs_that_anthropic_did(user, providers, model):
    view = {"command": "view", "path": "a.txt"}
    shown = {"type": f"{EDITOR}_view_result", "file_type": "text", "content": "seen text"}
    ran = {"type": "bash_code_execution_result", "stdout": "7391", "stderr": "", "return_code": 0}
    blocks = []
    for name, given, result in [
        ("bash_code_execution", {"command": "ls"}, ran),
        (EDITOR, view, shown),
    ]:
        blocks.append({"type": "server_tool_use", "id": "srvtoolu_1", "name": name, "input": given})
        blocks.append(
            {"type": f"{name}_tool_result", "tool_use_id": "srvtoolu_1", "content": result}
        )
    paused = [{"role": "user", "content": "Look."}, {"role": "assistant", "content": blocks}]
    answer = {"role": "assistant", "content": send(user, paused, model=model).content}
    send(
        user,
        [*paused, {"role": "user", "content": "And?"}, answer, {"role": "user", "content": "So?"}],
        model=model,
    )
    for request in providers.requests:
        calls, results = runs_in(request)
        assert calls == [("run_code", {"language": "bash", "code": "ls"}), (EDITOR, view)]
        assert results.index("7391") < results.index("seen text")


@pytest.mark.parametrize("model", VENDORS_MODELS)
def test_the_model_sees_runs_that_openai_did(user, providers, model):
    theirs = {"type": "container_reference", "container_id": "cntr_682dfebaacac8198bbfe"}
    output = [{"stdout": "listed", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    history = [
        {"role": "user", "content": "Look."},
        {
            "type": "shell_call",
            "call_id": "c",
            "action": {"commands": ["ls"]},
            "environment": theirs,
        },
        {"type": "shell_call_output", "call_id": "c", "output": output},
        {
            "type": "code_interpreter_call",
            "id": "ci_682d",
            "status": "completed",
            "container_id": theirs["container_id"],
            "code": "x",
            "outputs": [{"type": "logs", "logs": "7391"}],
        },
        {"role": "assistant", "content": "Seen."},
        {"role": "user", "content": "And?"},
    ]
    first = respond(user, model=model, tools=[interpreter()], input=history)
    respond(user, model=model, tools=[interpreter()], input="So?", previous_response_id=first.id)
    calls, results = runs_in(providers.requests[0])
    assert [arguments["code"] for _, arguments in calls] == ["ls", "x"]
    assert results.index("listed") < results.index("7391")
    assert first.sandgate["workspace"].startswith("tmp_")
    assert_only_grew(providers)
