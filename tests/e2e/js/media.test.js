// test_media_rules.py starts these tests.
import assert from "node:assert/strict";
import { createReadStream } from "node:fs";
import { test } from "node:test";
import OpenAI, { toFile } from "openai";
import { key, url } from "./setup.js";

const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: key, maxRetries: 0 });
const recording = () => createReadStream("../api/audio/live.webm");
const transcript = "Hello from the stand-in.";

test("an image is made, and then edited as a stream", async () => {
  const made = await client.images.generate({ prompt: "A kite", size: "1024x1024" });
  const bytes = Buffer.from(made.data[0].b64_json, "base64");
  const image = [await toFile(bytes, 'a "kite".png', { type: "image/png" })];
  const stream = await client.images.edit({ image, prompt: "Red", stream: true, partial_images: 1 });
  const events = [];
  for await (const event of stream) events.push(event);
  const types = events.map((event) => event.type);
  assert.deepEqual(types, ["image_edit.partial_image", "image_edit.completed"]);
  assert.ok(events[1].usage.cost > 0);
});

test("a recording is transcribed whole, as text and as a stream", async () => {
  const create = (fields) => client.audio.transcriptions.create({ file: recording(), ...fields });
  assert.equal((await create({ model: "gpt-transcribe" })).text, transcript);
  assert.equal(await create({ model: "whisper-1", response_format: "text" }), `${transcript}\n`);
  let text = "";
  for await (const event of await create({ model: "gpt-transcribe", stream: true })) {
    text += event.delta ?? "";
  }
  assert.equal(text, transcript);
});

test("speech is audio", async () => {
  const request = { model: "gpt-4o-mini-tts", voice: "coral", input: "Hello" };
  const speech = await client.audio.speech.create(request);
  assert.equal(speech.headers.get("content-type"), "audio/mpeg");
  assert.ok((await speech.text()).startsWith("HelloHello"));
});

test("a text is moderated", async () => {
  const { results } = await client.moderations.create({ input: "I will hurt them" });
  assert.equal(results[0].flagged, true);
});

test("what is not served says so", async () => {
  await assert.rejects(client.batches.list(), { status: 404, code: "unsupported_route" });
});
