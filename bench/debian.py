"""Make the speed benchmark's corpus from Debian's documentation packages.

    python3 bench/debian.py OUT [--passages 100000]

writes OUT/corpus.jsonl and OUT/queries.jsonl in BEIR's layout, without relevance
judgements. The same versions of the packages give the same bytes. It needs
apt's package lists (apt-get update) but not root, and installs nothing. The
text stays under its packages' licences.
"""

import argparse
import gzip
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

QUERIES = 3000
SHORTEST, LONGEST = 500, 700  # characters in a passage
PAGE = 50  # entries of the dictionary in a document

# A passage and its title should be one chunk of 256 WordPiece tokens. PIECE guesses
# at tokens: a word starts with a long one, and the rest goes by pairs of letters.
PIECE = re.compile(r"(?<= )[A-Za-z][a-z]{0,3}[aeiouy][a-z]{0,3}|[A-Za-z]{1,2}|\S")
MOST_PIECES = 250

RST_HEADING = re.compile(r"^(\w.*)\n([-=~^*#\"+])\2{2,}$", re.MULTILINE)
RST_MARKUP = re.compile(r"^\s*\.\. (_.*|[\w:-]+::)|:[\w:]+:(?=`)|`|\*\*|[-=~^*#+_]{3,}", re.MULTILINE)
POD_HEADING = re.compile(r"^=head\d (.*)", re.MULTILINE)
POD_MARKUP = re.compile(r"^=\w+( \d+$| \*)?|X<[^>]*>", re.MULTILINE)
POD_STYLE = re.compile(r"[BCFILS]<([^<>]*)>")
GCIDE_ENTRY = re.compile(r"^(?=[A-Z][^\\\n]* \\)", re.MULTILINE)
GCIDE_MARKUP = re.compile(r"\\[^\\\n]*\\|\[[^\[\]]*\]|[{}]")  # pronunciation, etymology, sources
QUERY = re.compile(r"[A-Z][a-z]*(?:,? [A-Za-z][\w'-]*){2,11}[.?]?")


class Document(NamedTuple):
    name: str
    headings: list[str]
    text: str


def unpack(folder: Path) -> None:
    """Download the packages into folder and unpack them there."""
    # These two stand for packages whose names change with the release.
    depends = subprocess.check_output(["apt-cache", "depends", "linux-doc", "python3-doc"], text=True)
    versioned = re.findall(r"Depends: (\S*-doc\S*)", depends)
    subprocess.run(["apt-get", "download", *versioned, "perl-doc", "dict-gcide"], cwd=folder, check=True)
    for package in sorted(folder.glob("*.deb")):
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
        print(package.name)


def documents(share: Path) -> Iterator[Document]:
    """Yield the English documents under share, without most of their markup."""
    for project in "linux", "python":
        for sources in sorted({path.resolve() for path in share.glob(f"doc/{project}*/html/_sources")}):
            for path in sorted(sources.rglob("*.rst.txt")):
                name = str(path.relative_to(sources)).removesuffix(".rst.txt")
                if not name.startswith("translations/"):
                    text = path.read_text("utf-8")
                    headings = [RST_MARKUP.sub("", heading) for heading, _ in RST_HEADING.findall(text)]
                    yield Document(f"{project}/{name}", headings, RST_MARKUP.sub("", text))
    for path in sorted(share.glob("perl/*.*.*/**/*.pod")):
        text = POD_STYLE.sub(r"\1", path.read_text("utf-8", "ignore"))
        yield Document(f"perl/{path.stem}", [path.stem, *POD_HEADING.findall(text)], POD_MARKUP.sub("", text))
    # Most entries of the dictionary are shorter than a passage, so a document is a page of them.
    dictionary = gzip.decompress((share / "dictd/gcide.dict.dz").read_bytes()).decode("utf-8", "ignore")
    entries = GCIDE_ENTRY.split(dictionary)[1:]
    for start in range(0, len(entries), PAGE):
        page = entries[start : start + PAGE]
        guide_words = f"{page[0].split()[0]} - {page[-1].split()[0]}"
        yield Document(f"gcide/{start // PAGE}", [guide_words], GCIDE_MARKUP.sub("", "".join(page)))


def cut(text: str) -> Iterator[str]:
    """Yield consecutive passages of text, each ending with a sentence if it can."""
    start = 0
    while len(text) - start >= SHORTEST:
        window = start + SHORTEST, start + LONGEST
        end = text.find(". ", *window) + 1 or max(text.find(" ", *window), start + SHORTEST)
        yield text[start:end].strip()
        start = end


def sample(texts: Iterable[str], count: int, kind: str) -> list[str]:
    """Return count texts in an order that mixes their sources: any prefix is a fair sample."""
    mixed = sorted(texts, key=lambda text: hashlib.sha256(text.encode()).digest())
    if len(mixed) < count:
        sys.exit(f"the packages hold {len(mixed):,} {kind}, not {count:,}")
    return mixed[:count]


def write(path: Path, records: Iterable[dict[str, str]]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--passages", type=int, default=100_000, help="how many (default: %(default)s)")
    args = parser.parse_args()
    if args.passages < 1:
        parser.error("--passages must be at least 1")

    passages: dict[str, dict[str, str]] = {}  # by text
    headings: list[str] = []
    sentences: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(folder))
        for document in documents(Path(folder, "usr/share")):
            title = document.headings[0].strip() if document.headings else document.name
            text = " ".join(document.text.split())
            for n, passage in enumerate(cut(text)):
                if len(PIECE.findall(f"{title} {passage}")) <= MOST_PIECES:
                    passages.setdefault(passage, {"_id": f"{document.name}/{n}", "title": title, "text": passage})
            headings += filter(QUERY.fullmatch, document.headings)
            sentences += filter(QUERY.fullmatch, re.split(r"(?<=[.?]) ", text))

    chosen = sample(passages, args.passages, "passages")
    queries = sample(set(headings), QUERIES // 2, "headings")
    queries += sample(set(sentences) - set(headings), QUERIES - len(queries), "short sentences")
    queries = sample(queries, QUERIES, "queries")
    args.out.mkdir(parents=True, exist_ok=True)
    write(args.out / "corpus.jsonl", (passages[text] for text in chosen))
    write(args.out / "queries.jsonl", ({"_id": f"q{n}", "text": text} for n, text in enumerate(queries)))
    print(f"{args.out}: {len(chosen):,} of {len(passages):,} passages, {len(queries):,} queries")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"debian.py: {error}")
