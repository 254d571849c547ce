"""Recognizing files that probably hold credentials, by their name or their text."""

import re
from fnmatch import fnmatchcase

LIKELY_SECRET = "likely secret"

_NAMES = [
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_*_sk"),
    *("*.key", "*.pem", "*.ppk", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx"),
    *("*.env", ".env.*", ".envrc", "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", "*.htpasswd", ".git-credentials"),
    *("kubeconfig", "*.kubeconfig", "client_secret*.json", "service[-_]account*.json"),
]
_DATA_FILE = re.compile(
    r"(?:.*[._-])?(?:credentials?|secrets?|passwords?)\.(?:json|ya?ml|toml|ini|cfg|csv|txt|xml)"
    r"|credentials"
)
_SAMPLE_ENDINGS = (".example", ".sample", ".template")
PRIVATE_KEY_HEADER = r"PRIVATE KEY(?: BLOCK)?-----"
ACCESS_TOKEN = (
    r"AKIA(?![A-Z0-9]{9}EXAMPLE)[A-Z2-7]{16}\b"
    r"|gh[pousr]_[A-Za-z0-9]{36}\b|github_pat_\w{80}"
    r"|sk-(?:ant|proj)-[\w-]{60}|sk_live_\w{24}"
)
_CREDENTIALS = [
    # A key's header with its body. Code that only mentions the header is no secret.
    re.compile(PRIVATE_KEY_HEADER + r"(?s:.){0,200}?[A-Za-z0-9+/]{60}"),
    re.compile(ACCESS_TOKEN),
]


def has_secret_name(name: str) -> bool:
    name = name.lower()
    if name.endswith(_SAMPLE_ENDINGS):
        return False
    return bool(_DATA_FILE.fullmatch(name)) or any(fnmatchcase(name, each) for each in _NAMES)


def holds_secret(text: str) -> bool:
    """Whether the text has a private key, or an access token of a well-known form."""
    return any(pattern.search(text) for pattern in _CREDENTIALS)
