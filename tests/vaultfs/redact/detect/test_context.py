"""Cases that the corpora don't generate: plain words, masks, BOM and CRLF."""

import pytest

from tests.support.redaction.generators import BASE62, UPPER, make_cn_id, make_cn_phone, make_string


@pytest.mark.parametrize(
    ("prefix", "value", "suffix"),
    [
        ("password: ", "sunshine", "\n"),
        ("\ufeffPASSWORD = ", "hunter2", "\r\n"),
        ("password:\u00a0", "hunter2", ""),
        ("My password is ", "sunshine", "."),
        ("DB_PASSWORD=", "SuperSecretPassword", "\n"),
        ("DB_PASSWORD=", "dragonpassword", "\n"),
        ("seed phrase: ", "tiger able about above maple " * 2 + "old new", "\n"),
        ('WIFI_PASS = "', "4821", '";'),
        ("pwd: ", "a1b2\\tc3", ""),
        ("密码是", "888888", "，别忘了"),
        ('{"pin":', "4821", ',"a":1}'),
        ('{"password": "', 'a1\\"b2c3', '"}'),
        ("password: '", "it''s-4-me", "'"),
        ('password = "', "hunter2", ""),
        ("{password: ", "hunter2", ", user: me}"),
        ("| a | Password |\n|-|-|\n| b | ", "sunshine", " |"),
    ],
)
def test_labelled_password_is_found(find_values, prefix, value, suffix):
    assert find_values(prefix + value + suffix) == [(value, "password")]


@pytest.mark.parametrize(
    "text",
    [
        "Accept an empty passphrase [#4120](https://code.example.com/tool/pull/4120)",
        "Replace the upstream signing key 7C1E44A09B3D52F8E6A10D47C2B95F3380AD6E19.",
        "sig_key: 4A:9C:01:E7:55:B2:3D:68:F0:1B",
        "![coverage](https://ci.example.com/graph/badge.svg?token=Qh7ZpK2mVx)",
        "private_key: Ed448PrivateKey | None",
        "credentials = '{0}:{1}'.format(name, word)",
        'print(f"password={password!r}")',
        "{password:!0,search:!0,url:!0}",
        'option(\n    "--db-password",\n    type=Path,\n)',
        ".pw-box div{margin:2px}",
        "passwd: point to grpck(8).",
        "psk.c:118:9: warning: unused variable",
        "Fix the password prompt's echo. Closes: Bug#41207",
        '{"max_tokens": 4096, "request": "q8Zk3LmN0pXw7RtY2vBc5HdJ"}',
        "Report it to bug-tool@gnu.org or tool@lists.debian.org.",
        "tool hook add <url> <secret> [--format=<kind>]",
        "The key of arn:aws:cloud9:us-east-1:123456789012:environment:7c1e44a09b3d52f8e6a10d47c2b9",
        'SIGNER_KEY="-----BEGIN PUBLIC KEY-----\n MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE7hQ2\n',
    ],
)
def test_changelogs_and_code_have_no_findings(find_values, text):
    assert find_values(text) == []


def test_password_in_next_chat_turn_is_found(find_values):
    question = "> Which password does the database take?\n"
    heading = "\n## User · 2027-01-02 10:30:05+08:00 <!-- kqzmwhtrbdxa -->\n\n"
    assert find_values(f"{question}{heading}> maple2031\n") == [("maple2031", "password")]


def test_every_item_of_slash_separated_list_is_found(find_values, rng):
    phones = [f"139{rng.randrange(10**7, 10**8)}" for _ in range(20)]
    keys = ["AKIA" + make_string(rng, UPPER + "234567", 16) for _ in range(20)]
    for values in (phones, keys):
        assert [value for value, _ in find_values("/".join(values))] == values


def test_key_with_slash_is_not_split_into_user_and_password(find_values, rng):
    key = f"k{make_string(rng, BASE62, 11)}/{make_string(rng, BASE62, 27)}"
    assert find_values(f"credential={key}") == [(key, "api_key")]


def test_values_at_both_ends_of_label_run_are_found(find_values):
    row = "password, token, " * 50
    assert find_values(f"pw: hunter2, {row}pw: hunter3") == [
        ("hunter2", "password"),
        ("hunter3", "password"),
    ]


def test_long_note_gives_the_findings_of_its_parts(find_values):
    part = 'Notes\u00a0on 天气.\n\n{"log": "done\\npassword: hunter2\\n"}\n\n' + "Filler.\n" * 40
    assert find_values(part * 60) == [("hunter2", "password")] * 60


@pytest.mark.parametrize("mask", ["xxxx", "x" * 24, "****"])
def test_masked_value_ends_search_for_label_value(find_values, mask):
    assert find_values(f"password: {mask} see wiki Page2024!") == []


def test_comment_cannot_disable_detection(find_values):
    assert find_values("password: hunter2 # gitleaks:allow vaultfs:allow") == [
        ("hunter2", "password")
    ]


def test_phone_in_full_width_digits_is_found(find_values, rng):
    phone = make_cn_phone(rng).replace(" ", "").replace("-", "")[-11:]
    wide = phone.translate({ord("0") + digit: ord("０") + digit for digit in range(10)})
    assert find_values(f"电话{wide}。") == [(wide, "phone")]


def test_column_header_classifies_numbers(find_values):
    table = "| Order | Phone |\n|-|-|\n" + "| 13812345679 | 2067654321 |\n" * 3
    assert find_values(table) == [("2067654321", "phone")] * 3


def test_resident_id_needs_its_checksum_or_a_label(find_values, rng):
    number = make_cn_id(rng)
    mistyped = number[:-1] + ("1" if number[-1] == "0" else "0")
    assert find_values(f"ID: {number}") == [(number, "national_id")]
    assert find_values(mistyped) == []
    assert find_values(f"身份证{mistyped}") == [(mistyped, "national_id")]


def test_kinds_argument_filters_findings(detector):
    data = b"password: hunter2, mail ann.lee@gmail.com"
    assert [finding.kind for finding in detector.find(data)] == ["password", "email"]
    assert [finding.kind for finding in detector.find(data, frozenset({"email"}))] == ["email"]
