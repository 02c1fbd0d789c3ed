"""What the reports, each one page of HTML, are made of."""

import base64
import html

from mos_model.command import printable


def text(words: str) -> str:
    return html.escape(printable(words))


def picture(jpeg: bytes, description: str, kind: str) -> str:
    return f'<img class="{kind}" alt="{description}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
