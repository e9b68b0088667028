"""The services as a provider runs them: TLS, logins, and no right that was not granted."""

import json
import os
import re
import shutil
import ssl
import threading
import time
import uuid
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

import psycopg
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from processor.devstack import Kafka, Postgres
from tests.world import World

PASSWORD = "hunter2 $ecret'#%"


class SecuredKafka(Kafka):
    """The tests themselves come in through the plaintext listener, as a superuser."""

    def __init__(self, folder, authority):
        self.authority = authority
        listeners = {"SCRAM": "SASL_SSL", "MUTUAL": "SSL", "OAUTH": "SASL_SSL", "MISNAMED": "SSL"}
        modules = "org.apache.kafka.common.security"
        settings = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": authority.issue("kafka"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": authority.path,
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.misnamed.ssl.keystore.location": authority.issue("elsewhere", "elsewhere.invalid"),
            "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.scram.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.oauth.oauthbearer.sasl.jaas.config": (
                f'{modules}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="kafka";'
            ),
        }
        super().__init__(folder, settings=settings, listeners=listeners)

    def reach(self, listener, **settings):
        """The variables that lead to a listener. A setting of None is left out."""
        protocol = "SASL_SSL" if listener in ("SCRAM", "OAUTH") else "SSL"
        usual = {"bootstrap": self.addresses[listener], "security_protocol": protocol}
        chosen = {**usual, "ssl_ca_location": self.authority.path, **settings}
        return {f"SAGA_KAFKA_{key.upper()}": str(value) for key, value in chosen.items() if value is not None}

    def scram(self, user, **settings):
        login = {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": user, "sasl_password": PASSWORD}
        return self.reach("SCRAM", **{**login, **settings})

    def mutual(self, user, authority=None):
        pem = (authority or self.authority).issue(user)
        return self.reach("MUTUAL", ssl_certificate_location=pem, ssl_key_location=pem)

    def add_user(self):
        user, info = f"user{uuid.uuid4().hex[:8]}", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        self.admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, info, PASSWORD.encode())])[
            user
        ].result(60)
        while not self.admin.describe_user_scram_credentials().result(60).get(user):
            time.sleep(0.02)
        return user

    def grant(self, user, rights):
        """`rights` are (resource type, name, pattern type, operation)."""
        for answer in self.admin.create_acls([AclBinding(*binding(user, each)) for each in rights]).values():
            answer.result(60)
        while not all(self._holds(user, each) for each in rights):
            time.sleep(0.02)

    def revoke(self, user, right):
        for answer in self.admin.delete_acls([AclBindingFilter(*binding(user, right))]).values():
            assert answer.result(60)
        while self._holds(user, right):
            time.sleep(0.02)

    def _holds(self, user, right):
        return self.admin.describe_acls(AclBindingFilter(*binding(user, right))).result(60)


def binding(user, right):
    kind, name, pattern, operation = right
    resource = ResourceType[kind], name, ResourcePatternType[pattern]
    return *resource, f"User:{user}", "*", AclOperation[operation], AclPermissionType.ALLOW


class SecuredPostgres(Postgres):
    """Every user but `postgres` needs TLS and a password."""

    def __init__(self, folder, authority):
        self.authority = authority
        super().__init__(folder)
        pem, owner = shutil.copy(authority.issue("postgres"), self.data / "server.pem"), self.data.stat()
        os.chown(pem, owner.st_uid, owner.st_gid)
        (self.data / "pg_hba.conf").write_text(
            "host all postgres samehost trust\nhostssl all all samehost scram-sha-256\n"
        )
        (self.data / "postgresql.auto.conf").write_text(
            "ssl=on\nssl_cert_file='server.pem'\nssl_key_file='server.pem'\n"
        )
        self.stop()
        self.start()

    def add_owner(self):
        """A user, and a database of the same name that it owns."""
        user = f"user{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(psycopg.sql.SQL(f"CREATE USER {user} PASSWORD {{}}").format(PASSWORD))
            connection.execute(f"CREATE DATABASE {user} OWNER {user}")
        return user

    def reach(self, user, password=PASSWORD, authority=None):
        trust = f"sslmode=verify-full&sslrootcert={(authority or self.authority).path}"
        return {"SAGA_POSTGRES_URL": f"postgresql://{user}:{quote(password)}@127.0.0.1:{self.port}/{user}?{trust}"}


class LoginServer(ThreadingHTTPServer):
    """HTTPS on loopback. It gives `answer` the requests that carry the login, and refuses the others."""

    def __init__(self, authority, login):
        self.authority, self.login = authority, login

        class Handler(BaseHTTPRequestHandler):
            def do_GET(request):
                body = request.rfile.read(int(request.headers["Content-Length"] or 0))
                allowed = request.headers["Authorization"] == f"Basic {b64encode(self.login.encode()).decode()}"
                status, text = self.answer(request, body) if allowed else (401, b'{"message": "Unauthorized"}')
                request.send_response(status)
                request.send_header("Content-Type", "application/json")
                request.send_header("Content-Length", str(len(text)))
                request.end_headers()
                request.wfile.write(text)

            do_POST = do_GET

            def log_message(*_): ...

        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(authority.issue("https"))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class SecuredRegistry(LoginServer):
    """The real registry, behind TLS and a password."""

    def __init__(self, url, authority):
        self._behind = urlsplit(url)
        super().__init__(authority, f"saga:{PASSWORD}")

    def reach(self):
        values = {"URL": self.url, "BASIC_AUTH_USER_INFO": f"saga:{PASSWORD}", "SSL_CA_LOCATION": self.authority.path}
        return {f"SAGA_REGISTRY_{name}": str(value) for name, value in values.items()}

    def answer(self, request, body):
        with closing(HTTPConnection(self._behind.netloc, timeout=30)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request(request.command, self._behind.path + request.path, body or None, headers)
            answer = connection.getresponse()
            return answer.status, answer.read()


class SecuredWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.said, self._acls = [], None

    def saga(self, *words, **options):
        done = super().saga(*words, **options)
        self.said.append(done.stdout + done.stderr)
        return done

    def rights(self, role):
        """What `saga provision --print` lists for the role."""
        self._acls = self._acls or json.loads(self.saga("provision", self.app, "--json").stdout)["acls"]
        return [
            (constant(acl["resource"]), acl["name"], constant(acl["pattern"]), constant(operation))
            for acl in self._acls[role]
            for operation in acl["operations"]
        ]

    def user(self, role):
        user = self.kafka.add_user()
        self.kafka.grant(user, self.rights(role))
        return user


def constant(word):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).upper()
