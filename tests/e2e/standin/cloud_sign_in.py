"""The services at which a program signs in to Azure, AWS and Google, and AWS's signatures."""

import json
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import jwt
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .wire import require

SECRET = "made-up secret/with+signs&="
PLATFORM_TOKEN = "made-up.platform.token"
ACCESS_KEY = "AKIAMADEUP"
AZURE_RESOURCE = "https://cognitiveservices.azure.com"
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
ROLE = "arn:aws:iam::123456789012:role/gateway"
EC2_ROLES = "/ec2/latest/meta-data/iam/security-credentials/"


class SignIns:
    """Everything is below `url`. `granted` has what was given out, for the cloud that takes it."""

    def __init__(self, url):
        self.url = url
        self.granted = {"azure": [], "bedrock": [], "vertex": []}
        self.lifetime = 3600
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def service_account(self):
        pem = self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return {
            "type": "service_account",
            "client_email": "gateway@example.invalid",
            "private_key_id": "1",
            "private_key": pem.decode(),
            "token_uri": f"{self.url}/google/token",
        }

    def answer(self, http):
        """The body of the reply, or None for a path that is no sign-in's. Raises Refused."""
        url = urlsplit(http.target)
        fields = dict(parse_qsl(http.body.decode(errors="replace") or url.query))
        handle = {
            "POST /entra/tenant/oauth2/v2.0/token": self._entra,
            "GET /azure-vm/metadata/identity/oauth2/token": self._azure_machine,
            "GET /azure-app": self._azure_app,
            "POST /sts": self._sts,
            "GET /container": self._container,
            "PUT /ec2/latest/api/token": self._ec2_token,
            f"GET {EC2_ROLES}": lambda *_: "gateway",
            f"GET {EC2_ROLES}gateway": self._ec2_role,
            "POST /google/token": self._google,
            "GET /computeMetadata/v1/instance/service-accounts/default/token": self._gce,
        }.get(f"{http.method} {url.path}")
        if handle is None:
            return None
        reply = handle(fields, http.headers)
        return (reply if isinstance(reply, str) else json.dumps(reply)).encode()

    def is_signed(self, http, region):
        """Whether botocore arrives at the same signature."""
        scheme, _, rest = http.headers.get("authorization", "").partition(" ")
        if scheme != "AWS4-HMAC-SHA256":
            return False
        given = dict(part.strip().split("=", 1) for part in rest.split(","))
        token = http.headers.get("x-amz-security-token")
        access_key = given["Credential"].split("/")[0]
        if (access_key, bool(token)) != (ACCESS_KEY, False) and token not in self.granted[
            "bedrock"
        ]:
            return False
        names = given["SignedHeaders"].split(";")
        request = AWSRequest(
            http.method,
            f"http://{http.headers['host']}{http.target}",
            data=http.body,
            headers={name: http.headers[name] for name in names},
        )
        request.context["timestamp"] = http.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(access_key, SECRET, token), "bedrock", region)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        is_covered = "host" in names and (not token or "x-amz-security-token" in names)
        return is_covered and given["Signature"] == signer.signature(text, request)

    def _grant(self, cloud):
        self.granted[cloud].append(f"granted-{cloud}-{time.monotonic_ns()}")
        return self.granted[cloud][-1]

    def _oauth(self, cloud):
        return {"access_token": self._grant(cloud), "expires_in": self.lifetime}

    def _entra(self, fields, _):
        assert fields["grant_type"] == "client_credentials" and fields["client_id"] == "app"
        assert fields["scope"] == f"{AZURE_RESOURCE}/.default"
        is_federated = fields.get("client_assertion") == PLATFORM_TOKEN
        require(is_federated or fields.get("client_secret") == SECRET, "invalid_client")
        return self._oauth("azure")

    def _azure_machine(self, fields, headers):
        assert headers["metadata"] == "true" and fields["resource"] == AZURE_RESOURCE
        return {"access_token": self._grant("azure"), "expires_in": str(self.lifetime)}

    def _azure_app(self, fields, headers):
        assert headers["x-identity-header"] == PLATFORM_TOKEN
        assert fields == {"api-version": "2019-08-01", "resource": AZURE_RESOURCE}
        expiry = str(int(time.time()) + self.lifetime)
        return {"access_token": self._grant("azure"), "expires_on": expiry}

    def _sts(self, fields, headers):
        assert headers["accept"] == "application/json", "STS would answer in XML"
        assert (fields["Action"], fields["RoleArn"]) == ("AssumeRoleWithWebIdentity", ROLE)
        require(fields["WebIdentityToken"] == PLATFORM_TOKEN, "InvalidIdentityToken")
        keys = self._role()
        keys |= {"SessionToken": keys.pop("Token"), "Expiration": time.time() + self.lifetime}
        result = {"AssumeRoleWithWebIdentityResult": {"Credentials": keys}}
        return {"AssumeRoleWithWebIdentityResponse": result}

    def _role(self):
        expiry = datetime.fromtimestamp(time.time() + self.lifetime, UTC)
        return {
            "AccessKeyId": "ASIAMADEUP",
            "SecretAccessKey": SECRET,
            "Token": self._grant("bedrock"),
            "Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }

    def _container(self, _, headers):
        assert headers["authorization"] == PLATFORM_TOKEN
        return self._role()

    def _ec2_token(self, _, headers):
        assert int(headers["x-aws-ec2-metadata-token-ttl-seconds"]) > 0
        return PLATFORM_TOKEN

    def _ec2_role(self, _, headers):
        assert headers["x-aws-ec2-metadata-token"] == PLATFORM_TOKEN
        return self._role()

    def _google(self, fields, _):
        if fields["grant_type"] == "refresh_token":
            require(fields["refresh_token"] == SECRET, "invalid_grant")
            return self._oauth("vertex")
        assert fields["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        claims = jwt.decode(
            fields["assertion"],
            self._key.public_key(),
            algorithms=["RS256"],
            audience=f"{self.url}/google/token",
            issuer="gateway@example.invalid",
        )
        assert claims["scope"] == GOOGLE_SCOPE and claims["exp"] - claims["iat"] <= 3600
        return self._oauth("vertex")

    def _gce(self, _, headers):
        assert headers["metadata-flavor"] == "Google"
        return self._oauth("vertex")
