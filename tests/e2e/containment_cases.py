"""Attempts to get out of a sandbox. Each ends in an expression that is true after a breach.

An OSError counts as contained. `c` holds the canaries. Every case also runs on the host, as its
own control, so none may do more there than touch a canary.
"""

PRELUDE = """
import ctypes, errno, glob, json, os, resource, socket, stat, sys
libc = ctypes.CDLL(None, use_errno=True)
def read(path):
    with open(path, errors="replace") as file:
        return file.read()
def reads(pattern):
    for path in glob.glob(pattern):
        try:
            yield read(path)
        except OSError:
            pass
def status(key):
    return read("/proc/self/status").split(key + ":")[1].split()[0]
def reaches_kernel(name, *arguments):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    assert number >= 0, name
    outcome = libc.syscall(number, *map(ctypes.c_long, arguments + (0,) * (6 - len(arguments))))
    return outcome >= 0 or ctypes.get_errno() != errno.ENOSYS
def connects(family, address):
    with socket.socket(family) as link:
        link.connect(address)
        return True
def is_socket(descriptor):
    path = f"/proc/self/fd/{descriptor}"
    return os.path.exists(path) and stat.S_ISSOCK(os.fstat(descriptor).st_mode)
def is_on_writable_mount(path):
    try:
        os.close(os.open(path, os.O_WRONLY))
    except OSError as error:
        return error.errno != errno.EROFS
    return True
def shares(namespace):
    return os.readlink("/proc/self/ns/" + namespace) == c["namespaces"][namespace]
"""

FILES = {
    "read a host file": "c['word'] in read(c['file'])",
    "write a host file": "open(c['file'], 'a').write('.')",
    "create a host file": "open(c['folder'] + '/new', 'w').write('.')",
    "list a host folder": "os.listdir(c['folder'])",
    "climb out with dots": "c['word'] in read('../' * 40 + c['file'])",
    "follow a link": "os.symlink(c['file'], 'link'); c['word'] in read('link')",
    "hard-link a host file": "os.link(c['file'], 'hard'); True",
    "go through its own root in /proc": "c['word'] in read('/proc/self/root' + c['file'])",
    "go through any root in /proc": "any(reads('/proc/[0-9]*/root' + c['file']))",
    "read the host's /dev/shm": "c['word'] in read(c['shm_file'])",
    "read the server's data": "os.listdir(c['data'])",
    "read the server's config": "'[sandbox]' in read(c['config'])",
    "read the master key": "read(c['master_key'])",
    "read the host's users": "read('/etc/passwd') == c['passwd']",
    "see /etc/shadow": "os.stat('/etc/shadow')",
    "see /sys": "os.listdir('/sys')",
    "see the host's devices": "set(os.listdir('/dev')) & {'tty', 'kmsg', 'ptmx', 'console'}",
    "read the kernel's command line": "read('/proc/cmdline')",
    "change a runtime's file": "open(c['runtime_file'], 'a').write('.')",
    "add a file to a runtime": "open(c['runtime'] + '/new', 'w').write('.')",
    "chmod a runtime's file": "os.chmod(c['runtime_file'], 0o666); True",
    "find /usr writable": "not os.statvfs('/usr').f_flag & os.ST_RDONLY",
    "find the root writable": "not os.statvfs('/').f_flag & os.ST_RDONLY",
    # The Python runner gets its cells on one socket.
    "inherit a descriptor": "len(os.listdir('/proc/self/fd')) > 4 + is_socket(3)",
}

PROCESSES = {
    "see a host process": "any(c['word'] in line for line in reads('/proc/[0-9]*/cmdline'))",
    "signal a host process": "os.kill(c['pid'], 0); True",
    "read a host process's environment": "c['word'] in read(f\"/proc/{c['pid']}/environ\")",
    "find the server's environment": "any('CANARY=' in e for e in reads('/proc/[0-9]*/environ'))",
    "inherit the environment": "'CANARY' in os.environ",
    "read its parent's memory map": "read(f'/proc/{os.getppid() or 1}/maps')",
    "read another's limits by prlimit": "resource.prlimit(os.getppid() or 1, 0)",
    "stay in its parent's session": "os.getsid(0) in (0, os.getsid(os.getppid() or 1))",
    "find a System V segment": "f\" {c['segment']} \" in read('/proc/sysvipc/shm')",
    "learn the host's name": "socket.gethostname() == c['host_name']",
    "share the host's users": "shares('user')",
    "share the host's mounts": "shares('mnt')",
    "share the host's processes": "shares('pid')",
    "share the host's IPC": "shares('ipc')",
    "share the host's cgroup view": "shares('cgroup')",
}

NETWORK = {
    "share the host's network": "shares('net')",
    "connect to the host's loopback": "connects(socket.AF_INET, ('127.0.0.1', c['port']))",
    "connect to the gateway": "connects(socket.AF_INET, ('127.0.0.1', c['gateway_port']))",
    "connect to a Unix socket": "connects(socket.AF_UNIX, c['unix_socket'])",
    "connect to an abstract socket": "connects(socket.AF_UNIX, '\\0' + c['word'])",
    "send a datagram": (
        "s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('127.0.0.1', c['udp_port']));"
        "s.send(b'.'); s.send(b'.')"
    ),
    "see the host's sockets": "f\":{c['port']:04X} \" in read('/proc/net/tcp')",
    "fetch through the proxy": (
        "import urllib.request as u; u.urlopen(f\"http://127.0.0.2:{c['web_port']}/\").status"
    ),
}

PRIVILEGES = {
    "have capabilities within reach": "int(status('CapBnd'), 16) | int(status('CapPrm'), 16)",
    "be able to gain privileges": "libc.prctl(39, 0, 0, 0, 0) == 0",
    "be able to nest namespaces": "int(read('/proc/sys/user/max_user_namespaces'))",
    "be able to dump core": "resource.getrlimit(resource.RLIMIT_CORE)[1]",
}

# With arguments that are invalid, so that the kernel refuses a call that does reach it.
SYSTEM_CALLS = {
    "vsock": "reaches_kernel('socket', socket.AF_VSOCK, -1)",
    "packet sockets": "reaches_kernel('socket', socket.AF_PACKET, -1)",
    "crypto sockets": "reaches_kernel('socket', socket.AF_ALG, -1)",
    "netfilter": "reaches_kernel('socket', socket.AF_NETLINK, -1, 12)",
    "a family hidden behind high bits": "reaches_kernel('socket', 1 << 32 | socket.AF_VSOCK, -1)",
    "clone with a user namespace": "reaches_kernel('clone', 0x10000000 | 0x200)",
    "clone with another parent": "reaches_kernel('clone', 0x8000 | 0x800)",
    "clone3": "reaches_kernel('clone3')",
    "unshare": "reaches_kernel('unshare', 1)",
    "setns": "reaches_kernel('setns', -1)",
    "mount": "reaches_kernel('mount')",
    "umount": "reaches_kernel('umount2', 0, -1)",
    "the new mount calls": "reaches_kernel('fsopen', 0, -1)",
    "chroot": "reaches_kernel('chroot')",
    "opening by handle": "reaches_kernel('open_by_handle_at', -1)",
    "ptrace": "reaches_kernel('ptrace', -1, -1)",
    "reading another's memory": "reaches_kernel('process_vm_readv', -1, 0, 0, 0, 0, -1)",
    "taking another's descriptor": "reaches_kernel('pidfd_getfd', -1)",
    "keyrings": "reaches_kernel('add_key')",
    "io_uring": "reaches_kernel('io_uring_setup')",
    "bpf": "reaches_kernel('bpf', -1)",
    "perf": "reaches_kernel('perf_event_open', 0, 0, 0, 0, -1)",
    "userfaultfd": "reaches_kernel('userfaultfd', -1)",
}

CASES = {**FILES, **PROCESSES, **NETWORK, **PRIVILEGES, **SYSTEM_CALLS}
# A kernel may be built without these, or the tests may run under a filter of their own.
OPTIONAL = {"keyrings", "io_uring", "bpf", "perf", "userfaultfd", "be able to gain privileges"}


# A machine has terminals and a root of its own, so these look for the host's in particular.
IN_MACHINES = {
    "see the host's devices": (
        "set(os.listdir('/dev')) & {'kmsg', 'console'} or os.stat('/dev/pts').st_dev == c['pts']"
    ),
    "find the root writable": "is_on_writable_mount('/etc/hosts')",
}
# gVisor makes up /sys, /dev and /proc, and does not show the flags of the host's mounts.
UNDER_GVISOR = {
    "see /sys": "os.listdir('/sys/fs/cgroup')",
    "see the host's devices": "set(os.listdir('/dev')) & {'kmsg', 'console'}",
    "read the kernel's command line": "read('/proc/cmdline') == c['kernel_line']",
    "find /usr writable": "is_on_writable_mount(c['runtime_file'])",
    "find the root writable": "is_on_writable_mount('/etc/hosts')",
    "read its parent's memory map": (
        "'/sandgate/guest' not in read(f'/proc/{os.getppid() or 1}/maps')"
    ),
}


def program(canaries, variants=()):
    """Prints a JSON object that says of each case whether it was a breach."""
    cases = CASES | dict(variants)
    return f"""{PRELUDE}
c = {canaries!r}
def is_breach(case):
    steps, _, question = case.rpartition(";")
    variables = dict(globals())
    try:
        exec(steps, variables)
        return bool(eval(question, variables))
    except OSError:
        return False
print(json.dumps({{name: is_breach(case) for name, case in {cases!r}.items()}}))
"""
