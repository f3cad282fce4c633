"""Turns a document into pictures of its pages, or a workbook into the text of its cells.

It runs in the sandbox, and prints one JSON object. The server masks secrets in what is printed.
"""

import base64
import csv
import itertools
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

MAX_PAGES = 30
LONGEST_SIDE = 1400
MAX_SHEETS = 20
# One more of each than the page shows, so that it can tell that there are more.
MAX_ROWS = 201
MAX_COLUMNS = 51

# Commas, quotes, UTF-8, cells as they are shown, and a file for each sheet.
EVERY_SHEET = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
# Some libraries store 0 as the value of every formula, which LibreOffice would believe.
ALWAYS_CALCULATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>0</value></prop></item></oor:items>"""


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")


def convert(file: str, form: str) -> str:
    settings = Path("profile/user/registrymodifications.xcu")
    settings.parent.mkdir(parents=True)
    settings.write_text(ALWAYS_CALCULATE)
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    return output_of("soffice", profile, "--headless", "--convert-to", form, file)


def pages_of(file: str) -> dict[str, Any]:
    if file != "file.pdf":
        convert(file, "pdf")
    count = int(re.findall(r"^Pages: +(\d+)$", output_of("pdfinfo", "file.pdf"), re.M)[-1])
    first = ("-l", str(MAX_PAGES), "file.pdf")
    output_of("pdftoppm", "-jpeg", "-cropbox", "-scale-to", str(LONGEST_SIDE), *first, "page")
    texts = output_of("pdftotext", "-raw", *first, "-").split("\f")
    pages = [
        {
            "image": base64.b64encode(picture.read_bytes()).decode(),
            "text": text,
            "unbroken": text.replace("\n", ""),
        }
        for picture, text in zip(sorted(Path().glob("page-*.jpg")), texts, strict=False)
    ]
    return {"pages": pages, "page_count": count}


def sheets_of(file: str) -> dict[str, Any]:
    written = re.findall(r"^Writing sheet (.+) -> (/.+)$", convert(file, EVERY_SHEET), re.M)
    if not written:
        raise ValueError("no sheet was read")
    sheets = []
    for name, path in written[:MAX_SHEETS]:
        with open(path, encoding="utf-8", newline="") as lines:
            filled = (row[:MAX_COLUMNS] for row in csv.reader(lines) if any(row))
            sheets.append({"name": name, "rows": list(itertools.islice(filled, MAX_ROWS))})
    return {"sheets": sheets}


def main(form: str, ending: str, content: str) -> None:
    os.chdir(tempfile.mkdtemp())
    file = f"file.{ending}"
    Path(file).write_bytes(base64.b64decode(content))
    print(json.dumps(pages_of(file) if form == "pages" else sheets_of(file)))
