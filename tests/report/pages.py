from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    """The elements, attributes and text of a document."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text, self.pictures = set(), [], "", 0
        self.feed(source)

    @classmethod
    def read(cls, path):
        return cls(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self.pictures += tag == "svg"

    def handle_data(self, data):
        self.text += data
