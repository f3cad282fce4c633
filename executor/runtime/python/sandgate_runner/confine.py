"""What a runner does to itself after the fork. It mirrors confine() in process/confine.cpp."""

import contextlib
import ctypes
import errno
import os
import resource
import struct

CLONE_NEWNS = 0x00020000
CLONE_NEWCGROUP = 0x02000000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
PR_SET_SECCOMP = 22
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
SYS_PIDFD_OPEN = 434
SYS_CLOSE_RANGE = 436
SYS_LANDLOCK_RESTRICT_SELF = 446
CAPABILITY_VERSION_3 = 0x20080522
CAPABILITY_SETS_BYTES = 24
MAX_CAPABILITIES = 64
BPF_INSTRUCTION_BYTES = 8
LAST_DESCRIPTOR = 2**31 - 1  # gVisor takes it for a signed number.
NICENESS = 5
FILTER_FOLDER = "/sandgate/filters"

libc = ctypes.CDLL(None, use_errno=True)
libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def read_filter(name: str) -> bytes:
    with open(f"{FILTER_FOLDER}/{name}", "rb") as file:
        return file.read()


FILTERS = [read_filter(name) for name in os.listdir(FILTER_FOLDER)]


def check(outcome: int, call: str) -> None:
    if outcome < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{call}: {os.strerror(number)}")


# Portable builds of Python lack these two calls.
def open_pidfd(pid: int) -> int:
    handle: int = libc.syscall(SYS_PIDFD_OPEN, pid, 0)
    check(handle, "pidfd_open")
    return handle


def close_from(first: int) -> None:
    check(libc.syscall(SYS_CLOSE_RANGE, first, LAST_DESCRIPTOR, 0), "close_range")


def send_children_to(sandbox: int) -> None:
    """The next fork lands in the PID namespace of the process whose pidfd is `sandbox`."""
    check(libc.setns(sandbox, CLONE_NEWPID), "setns")


def enter(sandbox: int, cgroups: list[int], landlock_rules: list[int]) -> None:
    for cgroup in cgroups:
        os.write(cgroup, b"0")
    namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS
    check(libc.setns(sandbox, namespaces), "setns")
    check(libc.unshare(CLONE_NEWCGROUP), "unshare")
    os.setsid()
    score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    os.write(score, b"1000")
    os.close(score)
    with contextlib.suppress(PermissionError):  # The server is nicer still.
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)
    drop_capabilities()
    check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs")
    for rules in landlock_rules:
        check(libc.syscall(SYS_LANDLOCK_RESTRICT_SELF, rules, 0), "landlock_restrict_self")
    for code in FILTERS:
        load_filter(code)


def drop_capabilities() -> None:
    for capability in range(MAX_CAPABILITIES):
        if libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0:
            check(0 if ctypes.get_errno() == errno.EINVAL else -1, "dropping the bounding set")
            break
    header = struct.pack("Ii", CAPABILITY_VERSION_3, 0)
    check(libc.capset(header, bytes(CAPABILITY_SETS_BYTES)), "capset")


def load_filter(code: bytes) -> None:
    instructions = ctypes.create_string_buffer(code)
    count = len(code) // BPF_INSTRUCTION_BYTES
    program = ctypes.create_string_buffer(struct.pack("HP", count, ctypes.addressof(instructions)))
    address = ctypes.addressof(program)
    check(libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, address, 0, 0), "seccomp")


def apply_resource_limits(limits: list[list[int]]) -> None:
    for kind, value in limits:
        resource.setrlimit(kind, (value, value))
