"""Fake credentials, made at run time so that no file of the project holds one."""

import random
import string
import textwrap

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp_" + noise(36, seed=seed)


def private_key(kind="RSA ", preamble=""):
    body = textwrap.fill(noise(64 * 6 + 10, ALNUM + "+/") + "==", 64)
    return f"-----BEGIN {kind}PRIVATE KEY-----\n{preamble}{body}\n-----END {kind}PRIVATE KEY-----"
