import zipfile
from xml.sax.saxutils import escape

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, byte for byte, and return its path."""

    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def save_workbook(tmp_path):
    """Write a bare workbook. Each sheet is a list of rows, or a dict of cells by address."""

    def cell(address, value):
        if isinstance(value, str):
            return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{address}"><v>{value}</v></c>'

    def save_workbook(**sheets):
        path, schemas = tmp_path / "book.xlsx", "http://schemas.openxmlformats.org"
        kinds = f"{schemas}/officeDocument/2006/relationships"
        links = f'<Relationships xmlns="{schemas}/package/2006/relationships">{{}}</Relationships>'
        link = f'<Relationship Id="r{{}}" Type="{kinds}/{{}}" Target="{{}}"/>'
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr("[Content_Types].xml", "<Types/>")
            book.writestr("_rels/.rels", links.format(link.format(0, "officeDocument", "xl/workbook.xml")))
            titles = "".join(f'<sheet name="{title}" r:id="r{title}"/>' for title in sheets)
            book.writestr(
                "xl/workbook.xml", f'<workbook xmlns:r="{kinds}"><sheets>{titles}</sheets></workbook>'
            )
            parts = "".join(link.format(title, "worksheet", f"worksheets/{title}.xml") for title in sheets)
            book.writestr("xl/_rels/workbook.xml.rels", links.format(parts))
            for title, rows in sheets.items():
                cells = rows
                if isinstance(rows, list):
                    cells = {
                        f"{chr(65 + j)}{i}": v for i, row in enumerate(rows, 1) for j, v in enumerate(row)
                    }
                data = "".join(f"<row>{cell(*item)}</row>" for item in cells.items())
                book.writestr(
                    f"xl/worksheets/{title}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
                )
        return path

    return save_workbook
