"""Makes small PDFs, whole or damaged."""

from collections.abc import Collection


def text_string(text: str) -> bytes:
    return b"<FEFF%s>" % text.encode("utf-16-be").hex().encode()


def make_pdf(
    pages: int, corrupt: Collection[int] = (), info: dict[str, str] = {}, locked: bool = False
) -> bytes:
    """Each page looks different. The object of a `corrupt` page is not a page."""
    entries = [b"/%s %s" % (key.encode(), text_string(text)) for key, text in info.items()]
    kids = [b"%d 0 R" % (3 + 2 * number) for number in range(1, pages + 1)]
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count %d /Kids [%s] >>" % (pages, b" ".join(kids)),
        b"<< %s >>" % b" ".join(entries),
        # No password gives these hashes.
        b"<< /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >>" % (b"11" * 32, b"22" * 32),
    ]
    for number in range(1, pages + 1):
        page = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 144 144] /Contents %d 0 R >>"
        objects.append(b"42" if number in corrupt else page % (len(objects) + 2))
        drawing = b"0 0.5 1 rg %d %d 30 30 re f" % (number % 100, number // 100)
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(drawing), drawing))

    body = b"%PDF-1.4\n"
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    lock = b"/Encrypt 4 0 R /ID [<00> <00>]" if locked else b""
    trailer = b"<< /Size %d /Root 1 0 R /Info 3 0 R %s >>" % (len(objects) + 1, lock)
    return b"%s%strailer\n%s\nstartxref\n%d\n%%%%EOF\n" % (body, table, trailer, len(body))
