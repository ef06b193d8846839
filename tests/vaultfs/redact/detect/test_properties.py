"""Properties that hold for any text, tested on corpus samples and random splices of them."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import yaml

from tests.support.redaction.bulk_files import iter_bulk_files
from tests.support.redaction.corpus import generate
from tests.support.redaction.recipes import RECIPES
from tests.support.redaction.worst_case import iter_worst_case_inputs
from vaultfs.core.settings import RedactionSettings
from vaultfs.redact.detect import Detector, label_prefilter
from vaultfs.redact.policy import Policy
from vaultfs.redact.redactor import Redactor

CONTACT_KINDS = ("email", "phone")
SEPARATORS = ["", " ", "\n", "\n\n", ", ", '"', "'", "\\", ": ", "：", "|", "\0", "=", "\r\n"]


def make_texts(seed, count):
    rng = random.Random(seed)
    samples = [sample["text"] for recipe in RECIPES for sample in generate(recipe, seed, count)]

    def make_fragment():
        text = rng.choice(samples)
        start = rng.randrange(len(text))
        return text[start : start + rng.randint(5, 120)] + rng.choice(SEPARATORS)

    return samples + ["".join(make_fragment() for _ in range(3)) for _ in samples]


@pytest.fixture(scope="module")
def texts():
    return make_texts(11, 85)


@pytest.fixture(params=["sparse labels", "dense labels"])
def label_density(request, monkeypatch):
    """With dense labels, a short text takes the code path of a log."""
    if request.param == "dense labels":
        monkeypatch.setattr(label_prefilter, "_MAX_UNSELECTED_LABELS", 0)


def mask_findings(detector, data):
    """Replace the findings as the redactor does: byte for byte, keeping line breaks."""
    redacted = bytearray(data)
    for start, end, _ in detector.find(data):
        redacted[start:end] = re.sub(
            rb"(\r?\n[ >]*)|(?s:.)", lambda match: match[1] or b"x", data[start:end]
        )
    return bytes(redacted)


def test_findings_are_sorted_disjoint_and_character_aligned(detector, texts):
    for text in texts:
        data = text.encode()
        findings = detector.find(data)
        assert all(first.end <= second.start for first, second in pairwise(findings))
        assert all(data[start:end].decode() for start, end, _ in findings)


def test_redaction_is_idempotent(texts):
    gate = Redactor(Policy(RedactionSettings(), (b"k" * 32,)))
    for text in texts:
        assert gate.redact(gate.redact(text.encode()).data).secrets == [], text


@pytest.mark.usefixtures("label_density")
def test_prefiltered_matching_equals_unfiltered(detector, texts):
    unfiltered = Detector(prefilter=False)
    for text in texts:
        assert detector.find(text.encode()) == unfiltered.find(text.encode()), text


def test_prefiltered_matching_equals_unfiltered_for_weak_values(detector, monkeypatch):
    monkeypatch.setattr(label_prefilter, "_MAX_UNSELECTED_LABELS", 0)
    values = ["4821", "482193", "maple12", "Ab3$x9", "sunshine", "blue-tiger-moon", "QZXKVJWPQLMN"]
    rng, unfiltered = random.Random(5), Detector(prefilter=False)
    for recipe in RECIPES:
        for sample in generate(recipe, 5, 60):
            for span in sample["spans"][:1]:
                text = sample["text"]
                data = (text[: span["start"]] + rng.choice(values) + text[span["end"] :]).encode()
                assert detector.find(data) == unfiltered.find(data), data


def test_secret_in_bulk_file_is_found_with_and_without_prefilter(detector):
    secret, unfiltered = b"Maple2031x", Detector(prefilter=False)
    for name, data in iter_bulk_files(6000):
        middle = data.find(b"\n", 3000) + 1 or data.find(b";", 3000) + 1
        data = b"%b the password is %b \n%b" % (data[:middle], secret, data[middle:])
        findings = detector.find(data)
        assert findings == unfiltered.find(data), name
        credentials = [
            data[start:end] for start, end, kind in findings if kind not in CONTACT_KINDS
        ]
        assert credentials == [secret], name


def test_every_contact_in_csv_is_found(detector):
    for name, data in iter_bulk_files(20_000):
        if name.startswith("CSV"):
            kinds = Counter(finding.kind for finding in detector.find(data))
            assert kinds == dict.fromkeys(CONTACT_KINDS, data.count(b"\n") - 1), name


@pytest.mark.parametrize("ascii_only", [True, False])
def test_json_still_parses(detector, texts, ascii_only):
    for first, second in pairwise(texts[::2]):
        document = {"a": first, "password": [second[:30], json.dumps(second)], first[-20:]: None}
        data = json.dumps(document, ensure_ascii=ascii_only).encode()
        assert len(json.loads(mask_findings(detector, data))["password"]) == 2


@pytest.mark.parametrize("style", [None, '"', "|"])
def test_yaml_still_parses(detector, texts, style):
    for text in texts[::3]:
        document = {"note": text, "more": [text[:40], "end"]}
        data = yaml.dump(document, Dumper=yaml.CSafeDumper, default_style=style, allow_unicode=True)
        assert (
            yaml.load(mask_findings(detector, data.encode()), yaml.CSafeLoader)["more"][1] == "end"
        )


def test_invalid_bytes_only_shift_the_offsets(detector, texts):
    noise = b"\xff\x00\xe5\xaf\n\n"
    for text in texts[:300]:
        shifted = [(start + 6, end + 6, kind) for start, end, kind in detector.find(text.encode())]
        assert detector.find(noise + text.encode()) == shifted


def test_byte_order_mark_and_crlf_change_nothing(find_values, texts):
    def find_normalized_values(text):
        return [(value.replace("\r", ""), kind) for value, kind in find_values(text)]

    for text in texts[: len(texts) // 2]:
        saved = "\ufeff" + text.replace("\r", "").replace("\n", "\r\n")
        assert find_normalized_values(saved) == find_normalized_values(text), text


def test_concurrent_calls_give_same_findings(detector, texts):
    data = [text.encode() for text in texts[:300]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(detector.find, data)) == [detector.find(item) for item in data]


def test_secret_is_found_after_worst_case_input(detector):
    for name, data in iter_worst_case_inputs(5000):
        data += b"\n\npassword: hunter2"
        assert detector.find(data)[-1] == (len(data) - 7, len(data), "password"), name


@pytest.mark.parametrize("unit", ["=-", "no key here " * 7, "天气" * 90 + " pwd: hunter2\n", "aB3"])
def test_skipping_repeats_changes_nothing(detector, unit):
    repeated = unit * (21_000 // len(unit.encode()))
    data = f"pw: hunter2\ntoken: {repeated}\npw: hunter3\n{repeated} ann.lee@gmail.com".encode()
    findings = detector.find(data)
    assert len(findings) >= 3
    assert findings == Detector(prefilter=False).find(data)


def test_encoded_files_have_no_findings(detector):
    for name, data in iter_worst_case_inputs(300_000):
        if "base64" in name or name == "hex":
            assert detector.find(data) == [], name
