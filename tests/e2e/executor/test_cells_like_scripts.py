"""A cell that was written as a whole script does in a session what it does alone."""

import pytest
from session_support import Box


@pytest.fixture
def box(user):
    return Box(user)


def test_a_node_cell_waits_for_the_pools_work(box):
    box.output("head -c 3000000 /dev/urandom > a", "bash")
    box.output("require('http').createServer().listen(8123)", "node")
    code = "fs.createReadStream('a').pipe(zlib.createGzip()).pipe(fs.createWriteStream('a.gz'))"
    box.output(f"const fs = require('fs'), zlib = require('zlib'); {code}", "node")
    box.output("gunzip < a.gz | cmp - a", "bash")


@pytest.mark.parametrize(
    "code",
    [
        "require('crypto').pbkdf2('a', 'b', 2e5, 8, 'sha256', () => console.log('done'))",
        "const t = setInterval(() => { console.log('done'); clearInterval(t) }, 30)",
        "new (require('worker_threads').Worker)('require(`worker_threads`).parentPort"
        ".postMessage(`done`)', { eval: true }).on('message', console.log)",
        "(async () => { try { await 0; console.log('done'); process.exit(0) }"
        " catch { console.log('caught') } finally { console.log('finally') } })()",
        "try { console.log('done'); process.exit(0) } catch { console.log('caught') }",
        "setTimeout(() => { console.log('done'); process.exit(0); console.log('after') }, 5)",
        "setInterval(() => {}, 10); console.log('done')",
    ],
)
def test_a_node_cell_ends_where_its_script_would(box, code):
    box.output("var kept = 1", "node")
    for _ in range(2):
        result = box.run(code, "node")
        assert (result["status"], result["stdout"], result["stderr"]) == ("ok", "done\n", "")
    assert box.output("await new Promise((go) => setTimeout(go, 1)); kept", "node") == "1\n"


def test_node_reads_a_changed_file_again(box):
    read = "import m from './m.mjs'; console.log(require('./outer.js'), require('./d.json'), m)"
    box.output("echo 'module.exports = require(`./inner.js`)' > outer.js", "bash")
    for n in (1, 2):
        write = f"echo 'module.exports = {n}' > inner.js; echo {n} > d.json"
        box.output(f"{write}; echo 'export default {n}' > m.mjs", "bash")
        assert box.output(read, "node") == f"{n} {n} {n}\n"


def test_node_takes_a_name_again_with_another_word(box):
    for code in ("let n = 1", "const n = 2", "const m = 0; const n = 3", "let n = 3; n += 1"):
        box.output(code, "node")
    assert box.output("`${n}\nconst stays`", "node") == "4\nconst stays\n"


def test_a_bash_scripts_settings_end_with_its_cell(box):
    box.output("set -euo pipefail; IFS=$'\\n\\t'; exec > log 2>&1; echo logged", "bash")
    result = box.run("echo '1 2' | { read a b; echo $b; }; cat log >&2", "bash")
    assert (result["stdout"], result["stderr"]) == ("2\n", "logged\n")


@pytest.mark.parametrize("ending", ["(exit 3)", "exit 3", "set -e; (exit 3)"])
def test_an_exit_trap_runs_at_the_end_of_its_cell(box, ending):
    result = box.run(f"kept=1; trap 'echo left with $?' EXIT INT; {ending}", "bash")
    assert (result["stdout"], result["exit_code"]) == ("left with 3\n", 3)
    assert box.output("(trap 'echo inner' EXIT); echo $kept", "bash") == "inner\n1\n"


def test_an_error_trap_works_in_its_cell(box):
    assert box.output("trap 'echo failed' ERR; false; true", "bash") == "failed\n"
    assert box.output("false; true", "bash") == ""


def test_python_may_wrap_its_output_in_every_cell(box):
    wrap = "import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')"
    for _ in range(3):
        assert box.output(f"{wrap}; print(1)") == "1\n"
