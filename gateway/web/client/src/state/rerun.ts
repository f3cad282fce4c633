// Code that the user runs by hand. It changes the workspace, but the model is not told of it.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Execution } from "../net/conversations";
import { noteChange } from "../net/http";
import { runCode } from "../net/workspaces";
import { refreshCredits } from "./session";

const LONGEST_LIVE_OUTPUT = 64_000;

export interface Rerun {
  number: number;
  execution: Execution;
  isRunning: boolean;
  error?: unknown;
}

export function useRerun(workspace: string, conversation: string) {
  const [rerun, setRerun] = useState<Rerun | null>(null);
  const cancel = useRef(new AbortController());
  const stop = () => cancel.current.abort();
  useEffect(() => stop, []);

  async function start(program: Pick<Execution, "language" | "code" | "packages">) {
    cancel.current = new AbortController();
    const { signal } = cancel.current;
    const number = Date.now();
    let execution: Execution = { ...program, output: "" };
    const onOutput = (text: string) => {
      execution = { ...execution, output: (execution.output + text).slice(-LONGEST_LIVE_OUTPUT) };
      setRerun({ number, execution, isRunning: true });
    };
    onOutput("");
    try {
      const result = await runCode(program, { workspace, conversation }, onOutput, signal);
      setRerun({ number, execution: { ...execution, result }, isRunning: false });
    } catch (error) {
      setRerun({ number, execution, isRunning: false, error: signal.aborted ? null : error });
    }
    refreshCredits();
    noteChange();
  }

  return { rerun, start, stop };
}
