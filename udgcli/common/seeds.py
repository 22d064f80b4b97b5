"""Each random stream has its own seed, derived from its name, so adding a draw disturbs no other."""

import hashlib


def derive_seed(seed: int, *name: object) -> int:
    digest = hashlib.blake2b(ascii((seed, *map(str, name))).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1
