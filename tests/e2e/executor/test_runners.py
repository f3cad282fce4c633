"""Real work in Python, Node and Bash, and the habits of a notebook."""

import io
import zipfile

import pytest
from sandbox_support import get_file, output, put_file, run, serving, streamed

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture(scope="module")
def gateway():
    with serving("user") as started:
        yield started


@pytest.fixture
def user(gateway):
    return gateway.new_user()


def paths(result):
    assert result["status"] == "ok", result
    return sorted(file["path"] for file in result["files"])


@pytest.mark.parametrize(
    ("language", "code", "printed"),
    [
        ("python", "x = 20\nx + 22", "42\n"),
        ("python", "'text'", "'text'\n"),
        ("python", "1 + 1;", ""),
        ("python", "print(1)", "1\n"),
        ("python", "", ""),
        ("python", "if __name__ == '__main__':\n    print('main')", "main\n"),
        ("python", "from __future__ import annotations\ndef f(x: Later): ...\n1", "1\n"),
        ("python", "import asyncio\nawait asyncio.sleep(0, 'awaited')", "'awaited'\n"),
        ("python", "import asyncio\nasyncio.run(asyncio.sleep(0, 3))", "3\n"),
        ("python", "import subprocess\nsubprocess.getoutput('echo hi')", "'hi'\n"),
        ("python", "import atexit\natexit.register(print, 'bye');", "bye\n"),
        ("python", "import threading\nthreading.Timer(0.1, print, ['late']).start()", "late\n"),
        ("python", "import sys\nsys.stdin.read()", "''\n"),
        ("python", "import ctypes\nctypes.CDLL(None).puts(b'from C');", "from C\n"),
        ("python", "from scipy import linalg\nround(linalg.det([[1, 2], [3, 4]]))", "-2\n"),
        ("node", "const x = 20\nx + 22", "42\n"),
        ("node", "const x = 1; x + 1; // two", "2\n"),
        ("node", "[1, 2]\n  .map((n) => n * 2)\n  .join()", "2,4\n"),
        ("node", "const x = 1\n  + 2\nx", "3\n"),
        ("node", "const f = (n) => console.log(n)\nf\n(5)", "5\n"),
        ("node", "if (false)\n  console.log('no')", ""),
        ("node", "let x\nx = 5", ""),
        ("node", "f()\nfunction f() { console.log('hoisted') }", "hoisted\n"),
        ("node", "console.log(`a\n1`)", "a\n1\n"),
        ("node", "", ""),
        ("node", "setTimeout(() => console.log('late'), 20)", "late\n"),
        ("node", "if (require.main === module) console.log('main')", "main\n"),
        ("node", "require('node:path').basename(process.cwd())", "data\n"),
        ("node", "import { sep } from 'node:path'\nawait Promise.resolve(sep)", "/\n"),
        ("node", "import('node:os').then((os) => os.hostname())", "sandbox\n"),
        ("node", "await 0; require('node:path').sep", "/\n"),
        ("bash", "echo '{\"a\": 3}' | jq .a; sqlite3 :memory: 'select 6 * 7'", "3\n42\n"),
        ("bash", "echo one > /dev/stdout; cat <(echo two); whoami", "one\ntwo\nsandbox\n"),
        (
            "bash",
            "git init -q; git commit -q --allow-empty -m first; git log --format=%s",
            "first\n",
        ),
    ],
)
def test_what_is_printed(user, language, code, printed):
    result = run(user, code, language)
    assert (result["status"], result["stdout"], result["stderr"]) == ("ok", printed, "")


@pytest.mark.parametrize(
    ("language", "code", "exit_code", "message"),
    [
        (
            "python",
            "def f():\n    return 1 / 0\nf()",
            1,
            '"<cell>", line 2, in f\n    return 1 / 0',
        ),
        ("python", "x = 1\ny = (", 1, '"<cell>", line 2'),
        ("python", "import sys; sys.exit(3)", 3, ""),
        ("python", "import sys; sys.exit('why')", 1, "why"),
        ("python", "import not_installed", 1, "`packages`"),
        ("node", "const x = 1\nnull.y", 1, "<cell>:2"),
        ("node", "await 0\n\nthrow new Error('why')", 1, "<cell>:3"),
        ("node", "const x = 1\nconst = 2", 1, "<cell>:2"),
        ("node", "setTimeout(() => {\n  throw new Error('why')\n})", 1, "<cell>:2"),
        ("node", "process.exit(3)", 3, ""),
        ("node", "import x from 'not-installed'", 1, "`packages`"),
        ("node", "await new Promise(() => {})", 13, "nothing will settle"),
        ("bash", "true\nno-such-command", 127, "line 2"),
        ("bash", "npm install --registry http://registry.invalid left-pad", 1, "allowed hosts"),
    ],
)
def test_errors_point_at_the_users_lines(user, language, code, exit_code, message):
    result = run(user, code, language)
    assert (result["status"], result["exit_code"]) == ("error", exit_code)
    assert message in result["stderr"] and "/sandgate/" not in result["stderr"]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print('first'); import time; time.sleep(200)"),
        ("node", "console.log('first'); for (;;) {}"),
        ("bash", "echo first; sleep 200"),
    ],
)
def test_output_streams_while_the_code_runs(user, language, code):
    with streamed(user, code, language, timeout_s=200) as events:
        assert next(events)["text"].startswith("first")


def test_invalid_utf8_breaks_nothing(user):
    assert output(user, r"printf 'a\xff\0b\xe6\x97'", "bash") == "a\ufffd\0b\ufffd\ufffd"


@pytest.mark.parametrize("language", ["python", "node", "bash"])
def test_long_code(user, language):
    comment = "//" if language == "node" else "#"
    last = "echo 1" if language == "bash" else "1"
    assert output(user, f"{comment} {'é' * 200_000}\n{last}", language) == "1\n"


def test_node_loses_no_output_at_exit(user):
    code = "console.log('x'.repeat(1e6)); console.log('last'); process.exit()"
    assert output(user, code, "node").endswith("x\nlast\n")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(user, method):
    code = f"""
        import multiprocessing
        def square(n):
            return n * n
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(square, range(4)))
    """
    assert output(user, code) == "[0, 1, 4, 9]\n"


def test_files_left_open_are_flushed(user):
    code = """
        import gzip, sys, zipfile
        plain = open("plain", "w"); plain.write("a")
        sys.kept = open("kept", "wb"); sys.kept.write(b"b")
        packed = gzip.open("packed.gz", "wt"); packed.write("c")
        archive = zipfile.ZipFile("archive.zip", "w"); archive.writestr("inner", "d")
    """
    output(user, code)
    assert output(user, "cat plain kept; zcat packed.gz", "bash") == "abc"
    assert zipfile.ZipFile(io.BytesIO(get_file(user, "archive.zip"))).read("inner") == b"d"


def test_forked_interpreters_draw_different_random_numbers(user):
    code = "import numpy, random; print(numpy.random.rand(), random.random())"
    assert len({number for _ in range(4) for number in output(user, code).split()}) == 8


def test_figures_shown_or_left_open_become_pngs(user):
    code = """
        import matplotlib
        matplotlib.use("Agg")
        import matplotlib.pyplot as plt
        plt.plot([1, 2]); plt.show(); plt.close()
        plt.plot([3, 1]); plt.savefig("named.png"); plt.show()
        plt.plot([3, 1]); plt.savefig("draft.png"); plt.title("changed since")
        plt.figure()
        plt.plot([2, 2])
    """
    result = run(user, code)
    made = ["draft.png", "figure_1.png", "figure_2.png", "figure_3.png", "named.png"]
    assert paths(result) == made
    assert (result["stdout"], result["stderr"]) == ("", "")
    assert all(get_file(user, path).startswith(PNG) for path in made)


def test_a_figure_survives_an_error_and_an_import_that_was_not_foreseen(user):
    put_file(user, "figure_1.png", b"earlier")
    put_file(user, "chart.py", b"import matplotlib.pyplot as plt; plt.plot([1, 2])")
    result = run(user, "import chart; 1 / 0")
    assert [file["path"] for file in result["files"]] == ["figure_2.png"]


def test_a_chart_with_cjk_text(user):
    code = """
        import pandas
        pandas.DataFrame({"売上": [3, 5]}, index=["東京", "서울"]).plot.bar(color="#ff0000")
    """
    result = run(user, code)
    assert (paths(result), result["stderr"]) == (["figure_1.png"], "")
    check = "from PIL import Image; (255, 0, 0, 255) in Image.open('figure_1.png').getdata()"
    assert output(user, check) == "True\n"


def test_a_pdf_a_spreadsheet_a_document_and_an_image(user):
    code = """
        import docx, pandas
        from PIL import Image
        from reportlab.pdfgen.canvas import Canvas
        page = Canvas("report.pdf", pageCompression=0); page.drawString(9, 9, "Total"); page.save()
        pandas.DataFrame({"n": [4242]}).to_excel("table.xlsx")
        letter = docx.Document(); letter.add_paragraph("Dear all"); letter.save("letter.docx")
        Image.new("RGB", (7, 5), "red").save("image.png")
    """
    assert paths(run(user, code)) == ["image.png", "letter.docx", "report.pdf", "table.xlsx"]

    def member(path, name):
        return zipfile.ZipFile(io.BytesIO(get_file(user, path))).read(name)

    report = get_file(user, "report.pdf")
    assert report.startswith(b"%PDF") and b"(Total)" in report
    assert b"<v>4242</v>" in member("table.xlsx", "xl/worksheets/sheet1.xml")
    assert b"Dear all" in member("letter.docx", "word/document.xml")
    assert get_file(user, "image.png")[16:24] == b"\0\0\0\7\0\0\0\5"


def test_an_uploaded_projects_pytest_suite(user):
    put_file(user, "sums.py", b"def add(a, b): return a + b")
    tests = b"from sums import add\ndef test_a(): assert add(1, 2) == 3\ndef test_b(): assert 0"
    put_file(user, "test_sums.py", tests)
    result = run(user, "pytest -q", "bash")
    assert result["exit_code"] == 1 and "1 failed, 1 passed" in result["stdout"]
    assert result["files"] == []


def test_an_uploaded_projects_node_suite_and_modules(user):
    put_file(user, "sums.mjs", b"export const add = (a, b) => a + b")
    tests = b"""import test from 'node:test'; import assert from 'node:assert'
        import { add } from './sums.mjs'; test('adds', () => assert.equal(add(1, 2), 3))"""
    put_file(user, "sums.test.mjs", tests)
    assert " pass 1" in output(user, "node --test", "bash")
    assert output(user, "import { add } from './sums.mjs'; add(2, 3)", "node") == "5\n"


def test_make_with_c_and_cpp(user):
    put_file(user, "a.c", b'#include <stdio.h>\nint main(void) { puts("c"); }')
    put_file(user, "b.cpp", b'#include <cstdio>\nint main() { std::puts("c++"); }')
    assert output(user, "make -s a b && ./a && ./b", "bash") == "c\nc++\n"


def test_code_can_call_its_own_server(user):
    code = """
        import http from "node:http"
        const server = http.createServer((_, reply) => reply.end("mine")).listen(8000)
        console.log(await (await fetch("http://127.0.0.1:8000")).text())
        process.exit()
    """
    assert output(user, code, "node") == "mine\n"
