// test_e2b_sdk.py starts these tests, with only E2B's three variables set.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Sandbox } from "@e2b/code-interpreter";
import { AuthenticationError, CommandExitError, NotFoundError, TimeoutError } from "e2b";

const metadata = { job: "a b&c=%41" };
const sandbox = await Sandbox.create({ metadata, envs: { GREETING: "hello" } });
after(() => sandbox.kill());

test("code runs in contexts, with streamed output and rich results", async () => {
  const lines = [];
  const onStdout = ({ line }) => lines.push(line);
  const run = await sandbox.runCode("x = {'a': 1}; print('ran'); x", { onStdout });
  assert.deepEqual([lines, run.results[0].json], [["ran\n"], { a: 1 }]);
  const chart = await sandbox.runCode("import matplotlib.pyplot as plt; plt.plot([1]); plt.show()");
  assert.ok(chart.results[0].png);
  const context = await sandbox.createCodeContext({ language: "javascript" });
  assert.equal((await sandbox.runCode("process.env.GREETING", { context })).text, "hello");
  await sandbox.restartCodeContext(context);
  assert.equal((await sandbox.runCode("x", { context })).error.name, "ReferenceError");
  await sandbox.removeCodeContext(context);
  assert.equal((await sandbox.listCodeContexts()).length, 2);
});

test("commands run in the background and on a terminal", async () => {
  const reader = await sandbox.commands.run("head -n 1", { background: true, stdin: true });
  await sandbox.commands.sendStdin(reader.pid, "typed\n");
  assert.equal((await reader.wait()).stdout, "typed\n");
  await assert.rejects(sandbox.commands.run("exit 2"), CommandExitError);
  await assert.rejects(sandbox.commands.run("sleep 9", { timeoutMs: 500 }), TimeoutError);
  let shown = "";
  const onData = (bytes) => (shown += Buffer.from(bytes));
  const terminal = await sandbox.pty.create({ cols: 77, rows: 24, onData });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(shown, /24 77/);
});

test("files are written, read and watched", async () => {
  let onEvent;
  const change = new Promise((resolve) => (onEvent = resolve));
  const watch = await sandbox.files.watchDir("/home/user", onEvent);
  await sandbox.files.write([
    { path: "año.txt", data: "one" },
    { path: "sub/two.txt", data: "two" },
  ]);
  assert.equal((await change).name, "año.txt");
  await watch.stop();
  assert.equal(await sandbox.files.read("sub/two.txt"), "two");
  assert.equal(await (await fetch(await sandbox.downloadUrl("año.txt"))).text(), "one");
  await assert.rejects(sandbox.files.read("missing"), NotFoundError);
});

test("a sandbox is listed, paused, resumed and timed out", async () => {
  const [found] = await Sandbox.list({ query: { metadata } }).nextItems();
  assert.equal(found.sandboxId, sandbox.sandboxId);
  assert.equal(await sandbox.pause(), true);
  const resumed = await Sandbox.connect(sandbox.sandboxId);
  assert.equal((await resumed.runCode("x['a']")).text, "1");
  await assert.rejects(Sandbox.create({ apiKey: "sg-made-up" }), AuthenticationError);
  const waiting = await resumed.commands.run("sleep 50", { background: true });
  await resumed.setTimeout(1000);
  await assert.rejects(waiting.wait(), TimeoutError);
  assert.equal(await resumed.isRunning(), false);
});
