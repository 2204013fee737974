"""Writes vaults in the format of dsh-history-keeper, `store/1`."""

import hashlib
import json
import os
import unicodedata
from base64 import b64encode

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

PASSPHRASE = "an old passphrase"


def sha(data):
    return hashlib.sha256(data).hexdigest()


class OriginalVault:
    def __init__(self, folder, passphrase=PASSPHRASE, aead="aes-256-gcm"):
        self.folder, self.heads, self.clock = folder, {}, 0
        (folder / "objects").mkdir(parents=True)
        (folder / "devices").mkdir()
        salt = os.urandom(16)
        key = hashlib.scrypt(unicodedata.normalize("NFKC", passphrase).encode(), salt=salt, n=16, r=8, p=1, dklen=32)
        self.cipher = (AESGCM if aead == "aes-256-gcm" else ChaCha20Poly1305)(key)
        self.meta = {}
        self.describe(
            format="dsh-history-keeper/store/1",
            storeId=os.urandom(16).hex(),
            aead=aead,
            kdf={"N": 16, "r": 8, "p": 1, "salt": b64encode(salt).decode()},
            keyCheck={"ciphertext": b64encode(self.seal(b"dsh-history-keeper/key-check/v1")).decode()},
            manifest=None,
        )

    def describe(self, **fields):
        self.meta.update(fields)
        (self.folder / "meta.json").write_text(json.dumps(self.meta))

    def seal(self, data):
        nonce = os.urandom(12)
        return b"DKO1" + nonce + self.cipher.encrypt(nonce, data, None)

    def path(self, object_id):
        return self.folder / "objects" / f"{object_id}.bin"

    def put(self, sealed, object_id=None):
        object_id = object_id or os.urandom(16).hex()
        self.path(object_id).write_bytes(sealed)
        return {"objectId": object_id, "cipherSha256": sha(sealed)}

    def attachment(self, data):
        return {sha(data): {**self.put(self.seal(data)), "bytes": len(data)}}

    def chunks(self, frames):
        """One chunk for each frame."""
        listed, before = [], b""
        for number, frame in enumerate(frames):
            hashes = {"plainSha256": sha(frame), "prefixSha256": sha(before), "endSha256": sha(before + frame)}
            spans = {"byteFrom": len(before), "byteTo": len(before + frame), "frameFrom": number, "frameTo": number + 1}
            listed.append({"seq": number + 1, **self.put(self.seal(frame)), **hashes, **spans})
            before += frame
        return listed

    def publish(self, device, sessions, *, version=4, object_id=None, **fields):
        """Add a manifest to a device's chain. `sessions` maps ids to chunks."""
        self.clock += 1
        manifest = {
            "format": "dsh-history-keeper/manifest/1",
            "deviceId": sha(device.encode())[:32],
            "createdAt": f"2026-11-01T00:00:{self.clock:02}.000Z",
            "prev": self.heads.get(device),
            "sessions": {name: {"formatVersion": version, "chunks": chunks} for name, chunks in sessions.items()},
            **fields,
        }
        return self.point(device, self.put(self.seal(json.dumps(manifest).encode()), object_id))

    def point(self, device, stored):
        head = self.heads[device] = {"id": stored["objectId"], "cipherSha256": stored["cipherSha256"]}
        described = {"deviceId": sha(device.encode())[:32], "deviceName": device, "head": head}
        (self.folder / "devices" / f"{device}.json").write_text(json.dumps(described))
        return head
