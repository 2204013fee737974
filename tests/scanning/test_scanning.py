import json
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dsh_keeper.scanning import RULE_IDS, hint, mask, scan
from rig.tokens import ALNUM, HEX, github_token, noise, private_key

# rule, the text around the value, the value
SECRETS = [
    ("openai-key", "{}", "sk-" + noise(32, HEX)),
    ("openai-key", "OPENAI_API_KEY={}", "sk-proj-" + noise(150, ALNUM + "-_")),
    ("anthropic-key", "{}", "sk-ant-api03-" + noise(95)),
    ("openrouter-key", "{}", "sk-or-v1-" + noise(64, HEX)),
    ("github-token", "{}", github_token()),
    ("github-token", "\x1b[32m{}\x1b[0m", github_token()),
    ("github-token", "密钥是{}。", github_token()),
    ("github-token", "this test uses {} for example", github_token()),
    ("github-token", "https://me:{}@github.com/a/b", github_token()),
    ("github-pat", "{}", "github_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab-token", "{}", "glpat-" + noise(20)),
    ("npm-token", "//registry/:_authToken={}", "npm_" + noise(36)),
    ("pypi-token", "{}", "pypi-AgE" + noise(80)),
    ("aws-key", "{}", "AKIA" + noise(16, string.ascii_uppercase + "234567")),
    ("google-key", "?key={}&q=1", "AIza" + noise(35)),
    ("google-oauth", "{}", "GOCSPX-" + noise(28)),
    ("google-oauth", "{}", "ya29." + noise(90)),
    ("alibaba-key", "{}", "LTAI" + noise(20)),
    ("tencent-key", "{}", "AKID" + noise(32)),
    ("digitalocean-token", "{}", "dop_v1_" + noise(64, HEX)),
    ("huggingface-token", "{}", "hf_" + noise(34)),
    ("groq-key", "{}", "gsk_" + noise(52)),
    ("xai-key", "{}", "xai-" + noise(80)),
    ("slack-token", "{}", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("stripe-key", "{}", "sk_live_" + noise(24)),
    ("jwt", "{}", "eyJhbGci" + noise(28) + ".eyJ" + noise(60) + "." + noise(43)),
    ("bearer", 'curl -H "Authorization: Bearer {}" host', noise(40)),
    ("url-password", "postgres://app:{}@db/main", noise(14)),
    ("secret-assignment", "apiKey = '{}'", noise(32, HEX)),
    ("secret-assignment", '{{"password": "{}"}}', "Sup3r" + "S3cret-&(x) and more"),
    ("secret-assignment", "export DB_PASSWORD={}; run", "Summer" + "2024!"),
    ("secret-assignment", "aws_secret_access_key\t= {}", noise(40, ALNUM + "+/")),
    ("private-key", "{}", private_key()),
    ("private-key", "{}", private_key("", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC," + noise(32, HEX) + "\n\n")),
    ("private-key", "1: {}", private_key("OPENSSH ").replace("\n", "\r\n12: ")),
    ("private-key", "{}", private_key()[:170]),
]
HARMLESS = [
    "PASSPHRASE = 'chain-cache-test-passphrase'",
    "sk-TEST-" + noise(30),
    "ghp_" + "x" * 36,
    "AKIAIOSFODNN7" + "EXAMPLE",
    "a risk-assessment-of-the-whole-thing and .sk-toggleable__label-arrow-before",
    'api_key = os.environ["DEEPSEEK_API_KEY"]',
    "token = base64.b64encode(raw)",
    "token: OAuth2Token",
    "password: ${DB_PASSWORD_2}",
    'apiKey: "<your-api-key-1>"',
    "Authorization: Bearer $GITHUB_ACCESS_TOKEN",
    "the Bearer authentication-scheme-parser",
    "postgres://user:password@localhost:5432/db",
    '"NextToken": "' + noise(40) + '"',
    '"maxTokens":25600000,"token":123456789',
    'if line == "-----BEGIN RSA ' + 'PRIVATE KEY-----":\n    return parse(line)',
    "sha256:" + noise(64, HEX),
]


def escaped(text, times):
    for _ in range(times):
        text = json.dumps(text, ensure_ascii=False)[1:-1]
    return text


@pytest.mark.parametrize(("rule", "around", "value"), SECRETS, ids=[row[0] for row in SECRETS])
def test_a_secret_is_found_and_masked_whole_however_often_it_was_escaped(rule, around, value):
    for times in range(3):
        text = escaped(f"output:\n{around.format(value)}\n\n\n…", times)
        data = text.encode()
        assert [(match.rule, data[match.start : match.end].decode()) for match in scan(data)] == [
            (rule, escaped(value, times))
        ]
        assert mask(text) == escaped(f"output:\n{around.format(f'[masked {rule}]')}\n\n\n…", times)
        assert mask(mask(text)) == mask(text)


def test_every_rule_has_a_case():
    assert {row[0] for row in SECRETS} | {"high-entropy"} == set(RULE_IDS)


@pytest.mark.parametrize("text", HARMLESS)
def test_placeholders_and_code_are_no_secrets(text):
    assert [scan(escaped(text, times).encode()) for times in range(3)] == [[], [], []]


def test_ordinary_source_trips_no_rule():
    import email
    import http

    folders = [Path(module.__file__).parent for module in (email, http, pytest, sys.modules["_pytest"])]
    paths = [path for folder in [*folders, Path(__file__).parents[2] / "src"] for path in folder.rglob("*.py")]
    assert len(paths) > 100
    assert [path for path in paths if scan(escaped(path.read_text("utf-8"), 1).encode())] == []


def test_high_entropy_is_found_only_on_request():
    text = f"blob {noise(60)} and a_very_long_identifier_which_names_something_with_many_words"
    assert mask(text) == text
    assert mask(text, entropy=True) == text.replace(noise(60), "[masked high-entropy]")


def test_a_hint_holds_only_the_public_prefix():
    data = f"{github_token()} password='{noise(20)}' token={noise(9)}-{github_token(1)}".encode()
    assert [hint(match, data) for match in scan(data)] == ["ghp_…", "…", "…"]


def test_markers_come_from_the_same_pass_in_order():
    data = memoryview(f'{{"attachmentId":1}} {github_token()} "attachmentId"'.encode())
    assert [(match.rule, match.start) for match in scan(data, markers=('"attachmentId"',))] == [
        ('"attachmentId"', 1),
        ("github-token", 19),
        ('"attachmentId"', 60),
    ]


def test_threads_scan_at_once():
    data = (" " * 10_000 + github_token()).encode() * 100
    with ThreadPoolExecutor(4) as pool:
        assert {len(found) for found in pool.map(scan, [data] * 12)} == {100}


def test_a_damaged_cache_of_the_rules_is_replaced(tmp_path):
    (tmp_path / "keeper").mkdir()
    command = [sys.executable, "-c", f"from dsh_keeper.scanning import mask; print(mask({github_token()!r}))"]
    assert subprocess.check_output(command).strip() == b"[masked github-token]"
    [cached] = (tmp_path / "keeper" / "cache").iterdir()
    damaged = cached.read_bytes()[:-2000] + bytes(2000)
    cached.write_bytes(damaged)
    assert subprocess.check_output(command).strip() == b"[masked github-token]"
    assert cached.read_bytes() != damaged
