"""What counts as a secret, and what must be left alone."""

import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heeded.model.record import Load
from heeded.text.secrets import MASK, is_secret, redact, redact_all, secrets_of

VALUE = "Zq7planted9Xw2"
LONG = "Zq7planted9Xw2AbCdEfGh34"


@pytest.mark.parametrize(
    "text",
    [
        *(f"{start}{LONG}" for start in ("sk-ant-", "ghp_", "xoxb-", "AIza", "hf_", "gsk_", "whsec_", "SG.", "eyJ")),
        *(f"{before}ghp_{LONG}" for before in ("line\\n", "a%20", "X_", "(")),
        *(f"{name}={VALUE}" for name in ("API_KEY", "export DB_PASS", "MYSQL_PWD", "--token", "_authToken", "GH_PAT")),
        *(f"{name}: {VALUE}" for name in ("x-api-key", "password", "clientSecret", "SECRET_KEY_BASE", "key")),
        *(f"Authorization: {scheme} {VALUE}==" for scheme in ("Basic", "Bearer", "token")),
        f"use bearer {VALUE} here",
        f"Cookie: theme=dark; id={VALUE}",
        f"deploy --api-key {VALUE} now",
        f"curl -u me:{VALUE} host",
        f"curl -su me:{VALUE} host",
        *(f"curl {option} host" for option in (f'-b "session={VALUE}"', f"-sb 'a=1; id={VALUE}'", f"-bs={VALUE}")),
        *(f"curl host --cookie {cookies}" for cookies in (f"session={VALUE}", f'"a=1; id={VALUE}"')),
        json.dumps(f'curl -b "session={VALUE}" host'),
        f"https://host/x;jsessionid={VALUE}",
        *(f"{start} {VALUE} host" for start in ("sshpass -p", "docker login -u me -p", "redis-cli -h db -a", "zip -P")),
        f"docker login \\\n  -u me \\\n  -p 'two words {VALUE}'",
        f'"apiKeyHelper": "echo {VALUE}"',
        f"mongosh db -u me -p {VALUE}",
        f"gh secret set DEPLOY --body '{VALUE}'",
        f"echo {VALUE} | docker login -u me --password-stdin",
        f"openssl rsa -passin pass:{VALUE}",
        f"aws configure set aws_secret_access_key {VALUE}",
        f"npm config set //host/:_authToken {VALUE}",
        f"machine host.invalid\n  login me\n  password {VALUE}",
        f"mysql -u root -p{VALUE} db",
        f'password = "two words {VALUE}"',
        f'password = "a \\" quote {VALUE}"',
        f"PASSWORD=a,b;{VALUE}",
        f"env['TOKEN'] = '{VALUE}'",
        f"<password>{VALUE}</password>",
        json.dumps(json.dumps({"api_key": f"a b {VALUE}"})),
        *(f"https://{login}@host/x" for login in (f"me:{VALUE}", f":{VALUE}", f"me:p@{VALUE}", LONG)),
        *(f"https://host/x?a=1&{name}={VALUE}&b=2" for name in ("key", "access_token", "sig", "X-Amz-Signature")),
        f"https://hooks.slack.com/services/T01/B02/{VALUE}",
        f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nAAAA\n{VALUE}\n-----END RSA PRIVATE KEY-----",
        f'"-----BEGIN PRIVATE KEY-----\\nAAAA\\n{VALUE}\\n-----END PRIVATE KEY-----"',
    ],
)
def test_a_secret_gives_itself_away(text):
    masked = redact(text, {})
    assert ("planted" in masked, MASK in masked, masked.count("\n")) == (False, True, text.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "docs/sk-learn-pipelines-guide.md and task-0123456789abcdefgh",
        "npm_config_registry_url hf_hub_download_cache pk_users_primary_index",
        "Key: remember to run the tests. Use Bearer authentication.",
        "keyboard: mechanical, monkey=patching, max_tokens=100000000, author: Somebody",
        "sorted(rows, key=operator.itemgetter(1))",
        'API_KEY=$OPENAI_API_KEY TOKEN="${GITHUB_TOKEN}" password: <your password> token = os.environ["T"]',
        "token_file=/etc/app/token.txt --password-stdin --token --verbose",
        "ssh://git@github.com/a/b https://host:8080/a@b docker run -u 1000:1000",
        "curl -b cookies.txt host; git checkout -b fix/login; curl -b session=$SESSION host",
        "docker run --name mongo -p 27017:27017 mongo && mkdir -p data/db",
        'docker login -p "$PASSWORD"; echo $TOKEN | gh auth login --with-token',
        "Use `redis-cli` or `ls -a docs/notes`.",
        "After tests pass: `git add . && git commit`. Set `a.token=<token>`, then `run` with API_KEY=your-api-key",
        "if token == expected_value:",
        "sha256:0123456789abcdef0123456789abcdef",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text, {}) == text


def test_only_the_value_goes():
    assert redact(f"https://h/?key={VALUE}&b=2", {}) == f"https://h/?key={MASK}&b=2"
    assert json.loads(redact(json.dumps({"a": f"TOKEN={VALUE}\nnext"}), {})) == {"a": f"TOKEN={MASK}\nnext"}


@pytest.mark.parametrize("prefix", ["", "a", "me:"])
def test_a_variables_value_is_masked_in_any_spelling(prefix):
    value = 'pl"anted/é value&more of it'
    encoded = base64.b64encode(f"{prefix}{value}".encode()).decode()
    for text in (value, json.dumps(value)[1:-1], quote(value, safe="")):
        assert redact(f"said {text}.", {"MY_TOKEN": value}) == f"said {MASK}."
    assert encoded[8:-4] not in redact(encoded, {"MY_TOKEN": value})


@pytest.mark.parametrize(
    "env",
    [
        {"DATABASE_URL": f"postgres://me:{VALUE}@db/x"},
        {"CUSTOM_HEADERS": f"X-Team: a\nX-Login: {VALUE}"},
        {"CONFIG_CONTENT": json.dumps({"options": {"apiKey": VALUE}})},
        {"A_KEY": f"sk-{LONG} {VALUE}", "B_KEY": VALUE},
    ],
)
def test_a_secret_within_a_variable_is_masked_alone(env):
    assert redact(f"said {VALUE}.", env) == f"said {MASK}."


def test_a_variable_that_names_a_place_is_withheld_but_not_masked():
    assert is_secret("SECRETS_DIR") and redact("/srv/project/a.md", {"SECRETS_DIR": "/srv/project"}).startswith("/srv")
    assert not any(map(is_secret, ("PWD", "OLDPWD", "PATH", "MAX_TOKENS", "KEYCHAIN", "GIT_AUTHOR_NAME", "KEYMAP")))


def test_a_default_password_hides_no_folder_and_a_helpers_key_is_known():
    assert redact("Never edit `postgres/`.", {"POSTGRES_PASSWORD": "postgres"}) == "Never edit `postgres/`."
    assert list(secrets_of({"apiKeyHelper": f"echo {VALUE}", "a": {"apiKeyHelper": "~/bin/get-key.sh"}})) == [VALUE]


def test_a_setting_that_names_a_variable_holds_no_secret():
    assert list(secrets_of({"env_key": "OPENAI_API_KEY", "api_key": VALUE})) == [VALUE]


def test_data_is_masked_in_keys_under_secret_names_and_after_options():
    data = {f"ghp_{LONG}": 1, "password": "two words", "argv": ["x", "--token", VALUE, "y"], "key": "Enter"}
    assert redact_all(data, {}) == {MASK: 1, "password": MASK, "argv": ["x", "--token", MASK, "y"], "key": "Enter"}


def test_a_structs_own_words_survive_a_variable_that_holds_one():
    load = redact_all(Load(path="instructions.md", kind="instructions", status="loaded"), {"KEY": "instructions"})
    assert (load.path, load.kind) == (f"{MASK}.md", "instructions")


@given(st.lists(st.sampled_from(["key", "=", '"', " ", "\n", "\\", "sk-", LONG, "://", "@", ":", "--", "İ", VALUE])))
def test_lines_stay_and_known_values_go(pieces):
    text = "".join(pieces)
    masked = redact(text, {"TOKEN": VALUE})
    assert (masked.count("\n"), VALUE in masked) == (text.count("\n"), False)
