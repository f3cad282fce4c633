import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import * as setup from "./setup.js";

const { citySchema, forecast, greeting, model, saying, weather } = setup;
const clientWith = (apiKey) => new Anthropic({ baseURL: setup.url, apiKey, maxRetries: 0 });
const client = clientWith(setup.key);
const asking = (text, fields) => ({ model, max_tokens: 4000, messages: saying(text), ...fields });
const thinking = { type: "adaptive", display: "summarized" };

for (const model of setup.models) {
  test(`the stream helper gives thinking, text and usage with ${model}`, async () => {
    const pieces = [];
    const stream = client.messages.stream(asking("hello", { model, thinking }));
    const message = await stream.on("text", (piece) => pieces.push(piece)).finalMessage();
    assert.equal(pieces.join(""), greeting);
    const [thought, text] = message.content;
    assert.deepEqual([thought.thinking, text.text], ["Greet them.", greeting]);
    assert.ok(thought.signature);
    assert.equal(message.stop_reason, "end_turn");
    assert.ok(message.usage.input_tokens > 0);
    assert.equal(message.usage.output_tokens, 5);
  });

  for (const stream of [false, true]) {
    test(`the tool runner completes a loop with ${model}, stream: ${stream}`, async () => {
      const details = { name: "weather", description: "Tells the weather." };
      const tools = [betaTool({ ...details, inputSchema: citySchema, run: weather })];
      const request = asking("weather", { model, stream, tools, thinking });
      const message = await client.beta.messages.toolRunner(request).runUntilDone();
      assert.equal(message.content.at(-1).text, forecast);
    });
  }
}

test("an agent stream is valid for the helper", async () => {
  const tools = [{ type: "code_execution_20250825", name: "code_execution" }];
  const message = await client.messages.stream(asking("compute", { tools })).finalMessage();
  const [use, result, text] = message.content;
  assert.equal(use.input.command, "echo $((6 * 7))");
  assert.equal(result.content.stdout, "42\n");
  assert.equal(text.text, "It is 42.");
});

test("tokens are counted and models are paged", async () => {
  const counted = await client.messages.countTokens({ model, messages: saying("hello") });
  assert.ok(counted.input_tokens > 0);
  const ids = [];
  for await (const { id } of client.models.list({ limit: 50 })) {
    ids.push(id);
  }
  assert.ok(ids.length > 100 && ids.includes("openai/gpt-5.4-mini"));
});

test("errors are typed", async () => {
  const ask = (client, text, fields) => client.messages.stream(asking(text, fields)).done();
  await assert.rejects(ask(clientWith("sg-wrong"), "hello"), Anthropic.AuthenticationError);
  await assert.rejects(ask(clientWith(setup.emptyKey), "hello"), { status: 402 });
  await assert.rejects(ask(client, "hello", { model: "nothing" }), Anthropic.NotFoundError);
  await assert.rejects(ask(client, "hello", { top_p: 5 }), Anthropic.BadRequestError);
  await assert.rejects(ask(client, "limited"), Anthropic.RateLimitError);
  await assert.rejects(ask(client, "break"), Anthropic.APIError);
});
