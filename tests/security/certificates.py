"""A certificate authority that lasts for one test run."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    def __init__(self, folder, name):
        self._folder, self._key, self._name = folder, ec.generate_private_key(ec.SECP256R1()), named(name)
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.path = folder / f"{name}.crt"
        self.path.write_bytes(self._sign(self._name, self._key, x509.BasicConstraints(True, None), usage))

    def issue(self, name, host="127.0.0.1"):
        """The path of one PEM file with the key and its certificate."""
        key, path = ec.generate_private_key(ec.SECP256R1()), self._folder / f"{name}.pem"
        hosts = x509.SubjectAlternativeName(
            [x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)]
        )
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        path.write_bytes(key.private_bytes(*form) + self._sign(named(name), key, hosts))
        path.chmod(0o600)
        return path

    def _sign(self, subject, key, *extensions):
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            self._name, subject, public, x509.random_serial_number(), now - timedelta(hours=1), now + timedelta(days=1)
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (*extensions, issuer, x509.SubjectKeyIdentifier.from_public_key(public)):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
