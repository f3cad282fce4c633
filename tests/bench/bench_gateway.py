"""Requests per second and added latency, beside nginx and, with --peers, other gateways."""

import argparse
import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import agent_turn
import peers
from harness import Gateway
from load import Target, answer_of, fixed_provider, plain_proxy, provider_environment, wrk

PEERS = ("tensorzero", "portkey", "litellm")
QUESTION = "What is the capital of France?"
LONG_PROMPT = "The quarterly report follows.\nSales rose in every region but one. " * 1540


def chat(model, text=QUESTION):
    return {"model": model, "messages": [{"role": "user", "content": text}]}


@dataclass
class Workload:
    title: str
    provider: Callable
    request: Callable
    is_whole_answer: Callable
    further_requests: dict
    peers: tuple


WORKLOADS = (
    Workload(
        "A short request",
        fixed_provider,
        chat,
        lambda answer: "Paris." in answer,
        {"  100 KB prompt": chat("gpt-4.1-mini", LONG_PROMPT)},
        PEERS,
    ),
    Workload(
        "A coding agent's request",
        agent_turn.provider,
        agent_turn.request,
        lambda answer: answer.count(" word") >= 55 and "[DONE]" in answer,
        {},
        ("tensorzero",),  # Portkey answers this request with 500.
    ),
)


def start_targets(stack, folder, workload, peer_names):
    provider = stack.enter_context(workload.provider(folder))
    gateway = stack.enter_context(Gateway(folder / "sandgate", env=provider_environment(provider)))
    key = {"Authorization": f"Bearer {gateway.new_user('1000000').key}"}
    plain = workload.request("gpt-4.1-mini")
    bodies = {
        "Sandgate": plain,
        "  with auto": workload.request("auto"),
        "  to Anthropic": workload.request("claude-haiku-4-5"),
        **workload.further_requests,
    }
    targets = {
        "no gateway": Target(provider, {}, plain),
        "nginx": Target(stack.enter_context(plain_proxy(folder, provider)), {}, plain),
        **{name: Target(gateway.url, key, body) for name, body in bodies.items()},
    }
    for peer in (name for name in workload.peers if name in peer_names):
        name, targets[name] = stack.enter_context(getattr(peers, peer)(folder, provider, plain))
    # wrk sees only the status, and a stream can fail after that.
    for name, target in targets.items():
        answer = answer_of(target)
        assert workload.is_whole_answer(answer), f"{name}: {answer}"
    return gateway, targets


def measure(folder, targets, rounds, seconds):
    """Interleaved, so that a busy moment of the machine falls on all alike."""
    for target in targets.values():
        wrk(folder, target, 64, 2)
    runs = {name: [] for name in targets}
    for _ in range(rounds):
        for name, target in targets.items():
            rate = wrk(folder, target, 64, seconds).per_second
            runs[name].append((rate, wrk(folder, target, 1, 1).median_us))
    return {name: [median(column) for column in zip(*runs[name], strict=True)] for name in runs}


def report(title, results):
    _, direct_us = results.pop("no gateway")
    own_rate, own_us = results["Sandgate"]
    print(f"{title:26}{'requests/s':>11}{'x Sandgate':>12}{'added ms':>10}{'x Sandgate':>12}")
    for name, (rate, latency_us) in results.items():
        added = latency_us - direct_us
        print(
            f"{name:26}{rate:11,.0f}{rate / own_rate:12.3f}"
            f"{added / 1000:10.3f}{added / (own_us - direct_us):12.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="all of them, if none is named")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    peer_names = () if options.peers is None else options.peers or PEERS
    for workload in WORKLOADS:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            gateway, targets = start_targets(stack, folder, workload, peer_names)
            results = measure(folder, targets, options.rounds, options.seconds)
            verified = gateway.run("ledger", "verify")
            assert verified.returncode == 0, verified.stderr
        report(workload.title, results)
    print("Requests/s at 64 connections; added median latency at one.")


if __name__ == "__main__":
    main()
