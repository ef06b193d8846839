"""Text that resembles a secret and is not one, and secrets in less common positions."""

import base64
import json

import pytest

from tests.support.redaction.generators import URLSAFE, make_string

GIT_HASH = "8a8ffc862e96f57aa698f93de10dee28e69f6e09"
RANDOM = "q8Zk3LmN0pXw7RtY2vBc5HdJ9sFg4KaE1uWi6OxT0zM"


@pytest.mark.parametrize(
    "text",
    [
        "gh run view 17623456789",
        "用 gh run view 17623456789 查看日志",
        "layers: 256-512-1024",
        "Widths 320-640-1280",
        "ports 443 993 8080",
        "failed tests: 571 612 1056",
        "Error: expected 15032385537 but the file has 15032381441",
        '{"id":"x","fromNode":"text-1744900000000-0"}',
        "Visa notes: text-1744900000000-0",
        '<path d="M12.5 206.315.4021c-415-629-6720 312 632 8020z"/>',
        '<polygon points="415 629 6720 13 4021 5528"/>',
        "51F1 5272 5274 5275 5269 52DE",
    ],
)
def test_number_without_evidence_has_no_findings(find_values, text):
    assert find_values(text) == []


@pytest.mark.parametrize(
    ("template", "number"),
    [
        ("张伟 {}", "17623456789"),
        ("{}，找张伟", "17623456789"),
        ("Li Wei {}", "17623456789"),
        ("- Wang: {}", "17623456789"),
        ("mobile {}", "17623456789"),
        ("Ann Lee, {}", "415 629 6721"),
        ("try {}", "415-629-6721"),
        ("Phone: {}", "256-512-1024"),
    ],
)
def test_phone_with_evidence_is_found(find_values, template, number):
    assert find_values(template.format(number)) == [(number, "phone")]


@pytest.mark.parametrize(
    "text",
    [
        "Forgot your password? See [Recovery4Admins2024](https://acme.io/help).",
        'Change the password [here](https://acme.io/help "Help2024Center").',
        "The password bug was fixed, thanks @JaneDoe1987",
        "Password prompt: @dev_Mark42",
        "def check_password():\n\n@pytest.mark.Slow2024\n",
        "backup --password=<password> --stream=tar",
        "+ `--master-user-password`\n+ `--s3-bucket-name`\n",
        "group_name:password:GID:user_list",
        "-P, --passwd=FILENAME",
        "_POSIX_MESSAGE_PASSING == 200112L",
        'my $userpass = "$user:$pass";',
        'curl -H "User-Agent: crawler/2000"',
        "$PASSWORD = $App::Config->{password};",
        "add_password(realm='Main Office', user=name)",
        "Pass the :class:`~jinja2.runtime.Context` first",
        "<code>password</code></a></li><li><a>",
        "[root ec2-user]# ls",
        "?user=ann&password=<masteruserpassword>",
        '"MasterPassword": "MasterPassword"',
        "echo $PASSWORD | base64",
        "echo -n password | sha256sum",
        'export DB_PASSWORD="${DB_PASSWORD:?Set-it-first}"',
        "${API_TOKEN:?required2}",
        "Fix the password prompt (3f9a2c1d)",
        f"Refresh the token earlier {GIT_HASH}",
        f"* token: refresh earlier ({GIT_HASH})",
        f"PrivateKey = <key>\nPublicKey = {RANDOM}=",
        '{"actor_login": "Marlowe16"}',
        "login: Marlowe16",
        "&X-Amz-Credential=<id>\n&X-Amz-Date=20140429T175351Z",
        "arn:aws:ec2:region:account:subnet/subnet-12345678",
        '<a href="#Public_002dkey-algorithms" accesskey="u">',
        "printf(&quot;Password is correct.&quot;);",
        "($user, $passwd) = @$entry[0,1];",
        "Check that the password is the one used in your PostgreSQL client.",
        "Accept an empty password. [#4120][gh4120]",
        "make_password(length=12, alphabet=LETTERS)",
        "Account.objects.filter(password__startswith='md5$$')",
        "from acme.auth.hashers import PBKDF2SaltedHasherV2",
        "{'hint': 'your passphrase', 'account_1': 'ann'}",
        "db_password = <password>\npool_name = pool-00000042",
        "Allow an empty password\n  - deps: parser@~2.14.0\n",
        "ann@10.0.0.130's password:",
        "The password is checked by LANMAN2 or by pam_unix(8).",
        "The password appears in the output of :command:`cloud server create`.",
        "+---+---+\n| port | TCP port |\n+---+---+\n| password | Its password |\n"
        "+---+---+\n| pool_name | Pool |\n",
        'AUTHORITY["EPSG","4326"]',
        "Load the user config (:issue:`1098`)",
        """curl -d '{"password": "'$NEW_PASS'"}'""",
        "queue_xmit_sk+0x13/0x20\n  ip_finish_output2+0x237/0x340\n",
        'acme,pins = "uart2_flow_control"',
    ],
)
def test_syntax_near_label_has_no_findings(find_values, text):
    assert find_values(text) == []


@pytest.mark.parametrize(
    "text",
    [
        '"password": "Contraseña"',
        '"password": "Mot de passe"',
        '"confirmPassword": "Wachtwoord bevestigen"',
        '"wrong_password": "Identifiants non valides"',
        "password: Hasło",
        "zotero-key: 7XK2M9QD",
        "token: color.brand.primary-500",
        'api_key = "test-api-key-123"',
        f"https://play.vercel.app/?state={RANDOM}",
        f"https://play.acme.io/?code={RANDOM * 4}",
        f"https://play.acme.io/#eyJmaWxlcyI6{RANDOM}.",
        "https://acme.io/a#:~:text=The%20password,Reset%20It2024",
        "https://acme.io/a#:~:text=password%3A%20use-,token=Abc123def456",
        f'TXT "google-site-verification={RANDOM}"',
        "node_modules/.pnpm/a@1.0.0-beta.rc/index",
        '"ClientToken": "550e8400-e29b-41d4-a716-446655440000"',
        '"secret": "123456789012345678901234567890"',
        '"LockToken": "550e8400-e29b-41d4-a716-446655440000"',
        f'"auth_username": "{RANDOM[:20]}"',
        f"userPassword: {{CRYPT}}$y$j9T${RANDOM}",
        'set imap_pass="`gpg --decrypt mail.gpg`"',
    ],
)
def test_value_that_is_no_credential_has_no_findings(find_values, text):
    assert find_values(text) == []


def test_public_key_beside_private_key_is_not_found(find_values, rng):
    private, public = (base64.b64encode(rng.randbytes(32)).decode() for _ in "ab")
    text = f"PrivateKey = {private}\nPublicKey = {public}\n"
    assert find_values(text) == [(private, "private_key")]


@pytest.mark.parametrize(
    "template",
    [
        'curl_easy_setopt(curl, CURLOPT_PASSWORD, "{}");',
        "curl_setopt($ch, CURLOPT_USERPWD, 'ann:{}');",
        'props.put(Context.PASSWORD, "{}", true)',
        'os.getenv("DB_PASS", "{}")',
        'env("DB_PASS", default="{}")',
        "10.0.0.5 admin/{}",
        "nas 10.0.0.5:5001 backup/{}",
        "비밀번호: {}",
        "비밀번호는 {}입니다",
        "パスワード：{}",
        "Пароль от роутера: {}",
        "La contraseña es {}",
        "Mot de passe : {}",
        "Kennwort: {}",
        "senha={}",
        "ŞİFRE: {}",
        "Mật khẩu: {}",
        "كلمة المرور: {}",
    ],
)
@pytest.mark.parametrize("password", ["Maple2031x", "tiger77"])
def test_password_after_label_or_host_is_found(find_values, template, password):
    assert find_values(template.format(password)) == [(password, "password")]


@pytest.mark.parametrize(
    "template", ["My bank password is {} now", "密码改成了{}", "Password:\n{}"]
)
@pytest.mark.parametrize("password", ["Maple:2031!", "tiger;moon77"])
def test_stated_password_with_code_punctuation_is_found(find_values, template, password):
    assert find_values(template.format(password)) == [(password, "password")]


@pytest.mark.parametrize("template", ["accessToken: {}", "HA_TOKEN={}", "my Todoist token is {}"])
def test_uuid_after_credential_token_label_is_found(find_values, template):
    token = "550e8400-e29b-41d4-a716-446655440000"
    assert find_values(template.format(token)) == [(token, "token")]


@pytest.mark.parametrize(
    "template",
    ["Secret: {}", 'secret = "{}"', "Secret {}", "高德地图的key：{}", "天气接口 key 是 {}"],
)
def test_uuid_after_secret_or_key_label_is_found(find_values, template):
    key = "7d3f91c2-5be8-4a06-9c47-e12ab80f6d35"
    assert find_values(template.format(key)) == [(key, "api_key")]


@pytest.mark.parametrize(
    "text",
    [
        "secretAccessKey: process.env.BACKUP_S3_SECRET!,",
        "auth (`BearerAuth | AwsSigv4Auth`)",
        "- `mail.smtp.password`\n- `mail.accounts.*.login`\n",
        "| Level | Session key |\n|-|-|\n| 0 | `agent:<id>:main` |",
        "| build 7 | PASS | 3,897ms |",
        "Service credentials: `serviceAccountFile` (a path)",
        "No API key → `edge.*`",
        'type Option = "passphrase" | "servername";',
        "[root@node6 ~]# nl passwd",
        "缓存的key：7d3f91c2-5be8-4a06-9c47-e12ab80f6d35",
    ],
)
def test_name_without_assignment_or_randomness_has_no_findings(find_values, text):
    assert find_values(text) == []


@pytest.mark.parametrize(
    ("template", "value", "kind"),
    [
        ("My bank password is {} now", "Blue.Tiger.Moon7", "password"),
        ("The password is {}", "Maple:Tiger:2031", "password"),
        ("| Password | {} |", "sunshine", "password"),
        ("wifi password → {}", "sunshine", "password"),
        ("JWT_SECRET={}", "purple-elephant", "api_key"),
        ("API key: `{}`", "maple2031", "api_key"),
    ],
)
def test_chosen_value_made_of_words_is_found(find_values, template, value, kind):
    assert find_values(template.format(value)) == [(value, kind)]


def test_listed_key_with_a_remark_is_found(find_values):
    assert find_values(f"API keys:\n- prod {RANDOM} until May\n") == [(RANDOM, "api_key")]


def test_private_members_of_jwk_are_found(find_values, rng):
    members = {name: make_string(rng, URLSAFE, 170) + "A" for name in ("n", "d", "p", "q", "qi")}
    for indent in (None, 2):
        text = json.dumps({"kty": "RSA", "e": "AQAB", **members}, indent=indent)
        assert find_values(text) == [(value, "private_key") for value in [*members.values()][1:]]
    assert find_values(json.dumps(members)) == []


def test_chinese_labels_in_gbk_are_found(detector):
    data = "服务器的密码是tiger77，\r\n电话：2382 0881\r\n".encode("gbk")
    findings = [(data[start:end], kind) for start, end, kind in detector.find(data)]
    assert findings == [(b"tiger77", "password"), (b"2382 0881", "phone")]
