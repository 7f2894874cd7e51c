"""Recognise settings that may hold a secret, so that they are neither recorded nor uploaded."""

import re

_SECRET_KEY = re.compile(
    r"(?:^|[\W_])(?:api_?key|access_?key|private_?key|secret_?key|secret|token|password|passwd|credentials?|auth)"
    r"\s*(?:$|[=:])",
    re.IGNORECASE,
)
"""Matches the name of a key such as logger.api_key, and such a key inside a value. It does not match max_tokens."""
_URL_WITH_SECRET = re.compile(r"://(?:[^/\s]*@|\S*\?)")
"""Matches an address with a user's name and password, or with a query, which may be a signature."""


def may_be_secret(key: str, value: str) -> bool:
    """Return whether a setting's key or its value, as it would be typed, looks like a credential."""
    is_dictionary = "{" in value
    has_secret_entry = is_dictionary and _SECRET_KEY.search(value)
    return bool(_SECRET_KEY.search(key) or _URL_WITH_SECRET.search(value) or has_secret_entry)
