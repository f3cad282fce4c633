// test_code_tools.py starts these tests, with a model that adds up sales.csv.
import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic, { toFile as toAnthropicFile } from "@anthropic-ai/sdk";
import OpenAI, { toFile } from "openai";
import { key as apiKey, url } from "./setup.js";

const model = process.env.MODEL;
const sales = Buffer.from("region,units\nnorth,12\nsouth,30\nnorth,8\n");
const totals = "north 20\nsouth 30\n";
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
const anthropic = new Anthropic({ baseURL: url, apiKey, maxRetries: 0 });

const openAiTools = {
  async code_interpreter(file) {
    const { id } = await openai.files.create({ file, purpose: "user_data" });
    return { type: "code_interpreter", container: { type: "auto", file_ids: [id] } };
  },
  async shell(file) {
    const { id } = await openai.containers.create({ name: "sales" });
    await openai.containers.files.create(id, { file });
    return { type: "shell", environment: { type: "container_reference", container_id: id } };
  },
};

// The stream helper knows the shell's events only from release 7 of the SDK, which needs Node 22.
async function streamed(request) {
  if (request.tools[0].type !== "shell") {
    return openai.responses.stream(request).finalResponse();
  }
  let last;
  for await (const event of await openai.responses.create({ ...request, stream: true })) {
    last = event;
  }
  return last.response;
}

for (const stream of [false, true]) {
  for (const [name, toolWith] of Object.entries(openAiTools)) {
    test(`OpenAI's ${name}, stream: ${stream}`, async () => {
      const tool = await toolWith(await toFile(sales, "sales.csv"));
      const request = { model, tools: [tool], input: "Add up." };
      const response = await (stream ? streamed(request) : openai.responses.create(request));
      const [{ file_id, container_id }] = response.output.at(-1).content[0].annotations;
      const content = await openai.containers.files.content.retrieve(file_id, { container_id });
      assert.equal(await content.text(), totals);
    });
  }

  test(`Anthropic's code_execution, stream: ${stream}`, async () => {
    const file = await anthropic.files.upload({ file: await toAnthropicFile(sales, "sales.csv") });
    const content = [
      { type: "text", text: "Add up." },
      { type: "container_upload", file_id: file.id },
    ];
    const request = {
      model,
      max_tokens: 4096,
      messages: [{ role: "user", content }],
      tools: [{ type: "code_execution_20250825", name: "code_execution" }],
    };
    const message = await (stream
      ? anthropic.messages.stream(request).finalMessage()
      : anthropic.messages.create(request));
    const result = message.content.find(({ type }) => type === "bash_code_execution_tool_result");
    const [{ file_id }] = result.content.content;
    assert.equal((await anthropic.files.retrieveMetadata(file_id)).filename, "totals.txt");
    assert.equal(await (await anthropic.files.download(file_id)).text(), totals);
    assert.ok(message.container.id);
  });
}
