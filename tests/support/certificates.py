"""A certificate for a server on loopback."""

import base64
import hashlib
import subprocess


def self_signed(directory):
    """Returns a certificate for loopback, its key, and the hash by which Chromium trusts that."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    public = subprocess.check_output(["openssl", "pkey", "-in", key, "-pubout", "-outform", "der"])
    return certificate, key, base64.b64encode(hashlib.sha256(public).digest()).decode()
