"""Each library on a file of each format that it is there for, made by another program."""

import pytest
from sandbox_support import output, put_file, serving

TABLE = "city,people\nŁódź,650\n東京,14000\n".encode()
LETTER = """<meta charset="utf-8"><h1>Dear Zoë</h1>
<table border="1"><tr><td>Item</td><td>Price</td></tr>
<tr><td>Widget</td><td>19.90</td></tr></table>"""
MAKE_FILES = """
    set -e
    python -c 'import pptx; p = pptx.Presentation()
    p.slides.add_slide(p.slide_layouts[0]).shapes.title.text = "Roadmap"; p.save("draft.pptx")'
    for format in xls xlsx; do soffice --infilter=CSV:44,34,76 --convert-to $format table.csv; done
    soffice --convert-to 'docx:MS Word 2007 XML' --infilter='HTML (StarWriter)' letter.html
    soffice --convert-to pdf letter.docx table.xls
    soffice --convert-to pptx --outdir slides draft.pptx
    ffmpeg -loglevel error -f lavfi -i color=red:size=64x48 $(
        printf -- '-frames:v 1 red.%s ' png jpg gif webp tiff bmp)
    sqlite3 table.db '.import --csv table.csv cities'
"""
CITIES = "['Łódź', '東京']"
READERS = {
    "csv": ("pd.read_csv('table.csv').city.tolist()", CITIES),
    "xls": ("pd.read_excel('table.xls').city.tolist()", CITIES),
    "xlsx": ("pd.read_excel('table.xlsx').city.tolist()", CITIES),
    "sqlite": (
        "import sqlite3\n"
        "pd.read_sql('select * from cities', sqlite3.connect('table.db')).city.tolist()",
        CITIES,
    ),
    "parquet from duckdb": (
        "import duckdb; duckdb.read_csv('table.csv').write_parquet('/tmp/t', compression='zstd')\n"
        "pd.read_parquet('/tmp/t').city.tolist()",
        CITIES,
    ),
    "json and parquet into duckdb": (
        "import duckdb; t = pd.read_csv('table.csv'); t.to_parquet('/tmp/t.parquet')\n"
        "t.to_json('/tmp/u.json', orient='records')\n"
        "duckdb.sql(\"from '/tmp/t.parquet' natural join '/tmp/u.json' order by people\")"
        ".df().city.tolist()",
        CITIES,
    ),
    "feather, orc, xml and stata": (
        "t = pd.read_csv('table.csv')\nfor kind in ('feather', 'orc', 'xml', 'stata'):\n"
        "    getattr(t, f'to_{kind}')('/tmp/t', **({'version': 118} if kind == 'stata' else {}))\n"
        "    t = getattr(pd, f'read_{kind}')('/tmp/t')[['city', 'people']]\nt.city.tolist()",
        CITIES,
    ),
    "xlsxwriter": (
        "pd.read_csv('table.csv').to_excel('/tmp/t.xlsx', engine='xlsxwriter')\n"
        "pd.read_excel('/tmp/t.xlsx').city.tolist()",
        CITIES,
    ),
    "matlab and wav": (
        "from scipy import io; io.savemat('/tmp/m.mat', {'a': [[7]]})\n"
        "!ffmpeg -loglevel error -f lavfi -i sine=duration=1:sample_rate=8000 /tmp/s.wav\n"
        "io.loadmat('/tmp/m.mat')['a'].item(), io.wavfile.read('/tmp/s.wav')[0]",
        "(7, 8000)",
    ),
    "graphml": (
        "import networkx as nx; nx.write_graphml(nx.path_graph(3), '/tmp/g')\n"
        "len(nx.read_graphml('/tmp/g').edges)",
        "2",
    ),
    "html": (
        "[pd.read_html('letter.html', flavor=f)[0].iloc[1, 0] for f in ('lxml', 'html5lib')]",
        "['Widget', 'Widget']",
    ),
    "docx": ("import docx; docx.Document('letter.docx').paragraphs[0].text", "'Dear Zoë'"),
    "pptx": (
        "import pptx; pptx.Presentation('slides/draft.pptx').slides[0].shapes[0].text",
        "'Roadmap'",
    ),
    "pdf text": (
        "import pypdf, pypdfium2, pdfplumber\n"
        "texts = [pypdf.PdfReader('letter.pdf').pages[0].extract_text(),\n"
        "    pypdfium2.PdfDocument('letter.pdf')[0].get_textpage().get_text_bounded(),\n"
        "    pdfplumber.open('letter.pdf').pages[0].extract_text()]\n"
        "['Dear Zoë' in text for text in texts]",
        "[True, True, True]",
    ),
    "encrypted pdf": (
        "import pypdf; w = pypdf.PdfWriter(clone_from='letter.pdf')\n"
        "w.encrypt('made-up', algorithm='AES-256'); w.write('/tmp/e.pdf')\n"
        "!pdftotext -upw made-up /tmp/e.pdf - | head -1",
        "Dear Zoë",
    ),
    "pdf with cjk": ("!pdftotext table.pdf - | grep -o 東京", "東京"),
    "pictures to pdf and back": (
        "import img2pdf, pdf2image, pypdfium2; pdf = img2pdf.convert(['red.jpg', 'red.png'])\n"
        "pages = [*pdf2image.convert_from_bytes(pdf), "
        "pypdfium2.PdfDocument(pdf)[0].render().to_pil()]\n"
        "[page.getpixel((5, 5))[0] > 240 > page.getpixel((5, 5))[1] for page in pages]",
        "[True, True, True]",
    ),
    "pictures": (
        "import glob; from PIL import Image\n"
        "[Image.open(name).convert('RGB').getpixel((5, 5))[0] > 240 "
        "for name in glob.glob('red.*')]",
        str([True] * 6),
    ),
    "charts as pdf and svg": (
        "import matplotlib.pyplot as plt; plt.title('東京 Łódź')\n"
        "plt.savefig('/tmp/c.pdf'); plt.savefig('/tmp/c.svg'); plt.close()\n"
        "!pdftotext /tmp/c.pdf - | grep -o Łódź; grep -c -m1 NotoSansCJK /tmp/c.svg",
        "Łódź\n1",
    ),
    "archives": (
        "!zip -q /tmp/t.zip table.csv && 7z a -bso0 /tmp/t.7z table.csv && "
        "tar cJf /tmp/t.txz table.csv\n"
        "!(unzip -p /tmp/t.zip; 7z x -so /tmp/t.7z; tar xOf /tmp/t.txz) | grep -c 東京",
        "3",
    ),
}


@pytest.fixture(scope="module")
def user():
    with serving("user", "[sandbox]\npool_size = 0") as gateway:
        client = gateway.new_user()
        put_file(client, "table.csv", TABLE)
        put_file(client, "letter.html", LETTER.encode())
        output(client, MAKE_FILES, "bash", timeout_s=120)
        yield client


@pytest.mark.parametrize("name", READERS)
def test_a_format_is_read(user, name):
    code, printed = READERS[name]
    assert output(user, f"import pandas as pd\n{code}") == f"{printed}\n"


def test_libreoffice_converts_without_cgroups_too():
    with serving("user", "[sandbox]\npool_size = 0\ncgroups = false") as gateway:
        code = "echo Hello > a.txt; soffice --convert-to pdf a.txt > /dev/null; pdftotext a.pdf -"
        assert output(gateway.new_user(), code, "bash").startswith("Hello")
