"""Write the golden files of embed and embed/tokenizer from the reference libraries.

Run it with sentence-transformers installed. The Go tests need only its output.
"""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from sentence_transformers import CrossEncoder, SentenceTransformer, models
from tokenizers import Tokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZERS = [
    MINILM,
    "google-bert/bert-base-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
]
STRINGS = [
    "",
    " \t\n ",
    "Hello, World! It's 9:30... isn't it?",
    "  leading, double  and trailing  ",
    "tab\tline\r\nfeed\x0bvertical\x0cform\x85next\u2028separator",
    "Café CAFÉ cafe\u0301 naïve Ångström",
    "İstanbul ıI Straße ẞ ǅ ΟΔΟΣ οδός",
    "ﬁne Ｆｕｌｌ ① ½ x² ™ ㎏ ｶﾞ",
    "低头思故乡。東京タワーへ行きます、がぎぐ 𠀀𫠠",
    "한국어 문장입니다 \u1112\u1161\u11ab",
    "Привет, ёжик! مَرْحَبًا שָׁלוֹם",
    "नमस्ते दुनिया ภาษาไทยไม่มีช่องว่าง Tiếng Việt",
    "🙂 a🙂b 👩\u200d👩\u200d👧 🇩🇪 ❤\ufe0f",
    "nul\x00bell\x07del\x7f re\ufffdplaced \ue000private",
    "zero\u200bwidth soft\xadhyphen no\xa0break wide\u3000space \ufeffmark",
    "[CLS] one [SEP] two [MASK] [UNK] [unused1] <|endoftext|>",
    "<s>struck</s> <unk> <pad> <mask>",
    "##ing ## # ▁marked ▁▁twice a▁b",
    "getUserById ERR_CONN_RESET KTX-4471 v1.2.3 C++ a$b^c`d|e~f",
    "https://example.com/a?b=c&d=%20#e $5 €5 §2 «quoted» — “so” ¿qué?",
    "a" * 100 + " " + "a" * 101 + " " + "é" * 100,
    "pneumonoultramicroscopicsilicovolcanoconiosis",
    "Z\u0351\u036b\u0343a\u0300\u0301l\u0335go \u0301alone \u037e\u1fef \u2260",
    "\U00010330\U00010331 unknown\U00010330run \u0378 newer\u2e43than\u08e2unicode\u1df98",
]
QUERY = "How long is parental leave?"
PASSAGES = [
    "Parents may take sixteen weeks of paid leave after a birth or an adoption.",
    "Café Zürich: ERR_CONN_RESET on v1.2.3, 低头思故乡.",
    "",
    "Expenses over fifty euros need a receipt and a manager's approval. " * 17,
]


def tokens(name: str) -> list[dict[str, Any]]:
    """Tokenize STRINGS, with text that spells a special token read as ordinary text."""
    file = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_text())
    specials = {token["content"] for token in file["added_tokens"]}
    file.update(added_tokens=[], truncation=None, padding=None)
    if isinstance(file["model"]["vocab"], list):
        for entry in file["model"]["vocab"]:
            if entry[0] in specials:
                entry[0] = " " + entry[0]  # no word has a space in it
    tokenizer = Tokenizer.from_str(json.dumps(file))
    cases = [[text] for text in STRINGS] + [[QUERY, PASSAGES[0]]]
    encoded = [tokenizer.encode(*texts) for texts in cases]
    return [
        {"tokenizer": name, "texts": texts, "ids": e.ids, "second": sum(e.type_ids)}
        for texts, e in zip(cases, encoded, strict=True)
    ]


def vectors(case: str, model: SentenceTransformer, prefixes: bool = False) -> dict[str, Any]:
    """Embed the query, then the passages."""
    query, passage = ("query: ", "passage: ") if prefixes else ("", "")
    texts = [query + QUERY] + [passage + text for text in PASSAGES]
    rows = model.encode(texts, normalize_embeddings=True).tolist()
    return {"case": case, "vectors": [[round(x, 5) for x in row] for row in rows]}


def write(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write a JSON array with one row a line."""
    lines = [json.dumps(row, separators=(",", ":")) for row in rows]
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    """Write both files."""
    here = Path(__file__).parent
    write(here.parent / "tokenizer/testdata/golden.json", [row for name in TOKENIZERS for row in tokens(name)])
    first_token = SentenceTransformer(modules=[models.Transformer(MINILM), models.Pooling(384, "cls")])
    logits = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2").predict([(QUERY, text) for text in PASSAGES])
    rows = [
        vectors("mean", SentenceTransformer(MINILM)),
        vectors("cls", first_token),
        vectors("e5", SentenceTransformer("intfloat/e5-small-v2"), prefixes=True),
        {"case": "rerank", "logits": [round(x, 4) for x in logits.tolist()]},
    ]
    write(here / "golden.json", [{"query": QUERY, "passages": PASSAGES, **row} for row in rows])


if __name__ == "__main__":
    main()
