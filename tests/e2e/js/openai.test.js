import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import * as setup from "./setup.js";

const { citySchema, forecast, greeting, model, saying, weather } = setup;
const clientWith = (apiKey) => new OpenAI({ baseURL: `${setup.url}/v1`, apiKey, maxRetries: 0 });
const client = clientWith(setup.key);

test("the chat stream helper gives text, cost and route", async () => {
  const pieces = [];
  const stream = client.chat.completions.stream({ model, messages: saying("hello") });
  const completion = await stream.on("content", (piece) => pieces.push(piece)).finalChatCompletion();
  assert.deepEqual(pieces, ["Hello", " there,", " friend."]);
  assert.equal(completion.choices[0].message.content, greeting);
  assert.ok(completion.usage.cost > 0);
  assert.equal(completion.sandgate.route.model, model);
});

for (const model of setup.models) {
  for (const stream of [false, true]) {
    test(`runTools completes a loop with ${model}, stream: ${stream}`, async () => {
      const details = { name: "weather", parameters: citySchema, parse: JSON.parse };
      const tools = [{ type: "function", function: { ...details, function: weather } }];
      const request = { model, stream, tools, messages: saying("weather") };
      assert.equal(await client.chat.completions.runTools(request).finalContent(), forecast);
    });
  }

  test(`the responses stream helper completes a loop with ${model}`, async () => {
    const tools = [{ type: "function", name: "weather", parameters: citySchema, strict: true }];
    const ask = (fields) =>
      client.responses
        .stream({ model, tools, reasoning: { effort: "high", summary: "auto" }, ...fields })
        .finalResponse();
    let response = await ask({ input: "weather" });
    for (const city of ["Oslo", "Rome"]) {
      const [reasoning, call] = response.output;
      assert.equal(reasoning.summary[0].text, `I need ${city}.`);
      const output = weather(JSON.parse(call.arguments));
      const input = [{ type: "function_call_output", call_id: call.call_id, output }];
      response = await ask({ input, previous_response_id: response.id });
    }
    assert.equal(response.output_text, forecast);
  });
}

test("agent streams are valid for both helpers", async () => {
  const chat = client.chat.completions.stream({
    model: `${model}:agent`,
    messages: saying("compute"),
  });
  const completion = await chat.finalChatCompletion();
  assert.equal(completion.choices[0].message.content, "It is 42.");
  assert.equal(completion.sandgate.executions[0].stdout, "42\n");

  const tools = [{ type: "code_interpreter", container: { type: "auto" } }];
  const response = await client.responses.stream({ model, tools, input: "compute" }).finalResponse();
  assert.deepEqual(response.output[0].outputs, [{ type: "logs", logs: "42\n" }]);
  assert.equal(response.output_text, "It is 42.");
});

test("structured output is parsed", async () => {
  const format = { type: "json_schema", json_schema: { name: "place", schema: citySchema } };
  const request = { model, messages: saying("json"), response_format: format };
  const completion = await client.chat.completions.parse(request);
  assert.deepEqual(completion.choices[0].message.parsed, { city: "Oslo" });
});

test("embeddings are decoded from base64", async () => {
  const request = { model: "text-embedding-3-small", input: "hello" };
  const packed = await client.embeddings.create(request);
  const plain = await client.embeddings.create({ ...request, encoding_format: "float" });
  assert.equal(plain.data[0].embedding.length, 8);
  assert.deepEqual(packed.data[0].embedding, plain.data[0].embedding);
});

test("models are listed", async () => {
  const page = await client.models.list();
  assert.ok(page.data.some(({ id }) => id === "openai/gpt-5.4-mini"));
  assert.equal((await client.models.retrieve(model)).pricing.input, "0.40");
});

const streams = {
  chat: (client, text, fields) =>
    client.chat.completions.stream({ model, messages: saying(text), ...fields }).done(),
  responses: (client, input, fields) => client.responses.stream({ model, input, ...fields }).done(),
};
for (const [name, ask] of Object.entries(streams)) {
  test(`errors are typed in ${name}`, async () => {
    await assert.rejects(ask(clientWith("sg-wrong"), "hello"), OpenAI.AuthenticationError);
    await assert.rejects(ask(clientWith(setup.emptyKey), "hello"), { status: 402 });
    await assert.rejects(ask(client, "hello", { model: "nothing" }), OpenAI.NotFoundError);
    const translated = { model: "gemini", top_p: 5 };
    await assert.rejects(ask(client, "hello", translated), { status: 400, param: "top_p" });
    await assert.rejects(ask(client, "limited"), OpenAI.RateLimitError);
    await assert.rejects(ask(client, "break"), OpenAI.APIError);
  });
}
