"""Finds Bedrock's region and signs requests. It reads the environment, so is used live only."""

import contextlib
import os
import re
import threading
from typing import Any
from urllib.parse import urlsplit

from misroute.apis.credentials import Secrets, filter_http_logs, without_http_logs
from misroute.apis.faults import Fault, FaultKind, lasting
from misroute.apis.spec import Cloud, Maker, bearer
from misroute.core.models import is_url
from misroute.core.variables import ENVIRONMENT_LOCK
from misroute.core.vault import DUMMY_KEY

_TOKEN_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
_URL = "https://bedrock-runtime.REGION.amazonaws.com"  # recordings name no region
_EXAMPLE_URL = _URL.replace("REGION", "us-east-1")
_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
_HOST = re.compile(
    rf"(?:vpce-[\w-]+\.)?bedrock-runtime(?:-fips)?\.({_REGION})"
    r"\.(?:(?:vpce\.)?amazonaws\.com|api\.aws)"
)


def _region_in(address: str) -> str | None:
    """Returns the region of one of Bedrock's own addresses, and None for any other address."""
    if not is_url(address):
        return None
    url = urlsplit(address)
    host = _HOST.fullmatch(url.hostname or "")
    if host is None or url.scheme != "https":
        return None
    return host[1]


def _usual_region() -> str:
    """Returns the region that the variables name, or else the profile. Raises Fault for none."""
    remedy = f"Set AWS_REGION, or give the model `base_url: {_EXAMPLE_URL}`."
    region = os.environ.get("AWS_REGION", "").strip()
    region = region or os.environ.get("AWS_DEFAULT_REGION", "").strip()
    if not region and (session := _session()):
        region = session.get_config_variable("region")
    if not region:
        raise lasting(FaultKind.NETWORK, "no AWS region is set", remedy)
    if not re.fullmatch(_REGION, region):
        problem = "the AWS region that is set is no name like `us-east-1`"
        raise lasting(FaultKind.NETWORK, problem, remedy)
    return region


def _session() -> Any:
    """Returns a session of botocore, or None if that is not installed."""
    with ENVIRONMENT_LOCK:
        try:
            import botocore.exceptions
            import botocore.session
        except ImportError:
            return None
        filter_http_logs()
        session = botocore.session.Session()
        try:
            session.get_scoped_config()
        except botocore.exceptions.BotoCoreError as error:
            raise _no_credentials(f"AWS's settings can't be read: {error}") from None
        return session


def _no_credentials(problem: str) -> Fault:
    remedy = f"Set {_TOKEN_VARIABLE}, or sign in to AWS. Replay needs neither."
    return lasting(FaultKind.KEY, problem, remedy)


class _Signer:
    """Signs with Signature Version 4, and the credentials that boto3 would use."""

    def __init__(self, address: str, secrets: Secrets) -> None:
        self._session = _session()
        if self._session is None:
            problem = f"{_TOKEN_VARIABLE} is not set, and signing with AWS's keys needs botocore"
            remedy = "Set it, or run `pip install 'misroute[bedrock]'`. Replay needs neither."
            raise lasting(FaultKind.KEY, problem, remedy)
        self._secrets = secrets
        self._lock = threading.Lock()
        with ENVIRONMENT_LOCK:
            self._credentials()
        self._region = _region_in(address) or _usual_region()

    def __call__(self, url: str, body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", url, {"Content-Type": "application/json"}, body)
        with without_http_logs():
            SigV4Auth(self._credentials(), "bedrock", self._region).add_auth(request)
        return dict(request.headers)

    def _credentials(self) -> Any:
        """Returns the credentials of the moment: those of a role are renewed as they expire."""
        from botocore.exceptions import BotoCoreError, ClientError

        with self._lock, without_http_logs():
            try:
                found = self._session.get_credentials()
                credentials = found and found.get_frozen_credentials()
            except (BotoCoreError, ClientError, RuntimeError) as error:
                raise _no_credentials(f"AWS's credentials can't be read: {error}") from None
            if not credentials:
                raise _no_credentials(f"{_TOKEN_VARIABLE} is not set, and AWS has no credentials")
            for secret in (credentials.access_key, credentials.secret_key, credentials.token):
                self._secrets.add(secret, is_key=True)
        return credentials


def _app_variables() -> dict[str, str]:
    """Returns what AWS's SDKs need to start, so that they look for no real credentials."""
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or ""
    settings = os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")
    if not region and os.path.isfile(os.path.expanduser(settings)):
        with contextlib.suppress(Fault):
            region = _usual_region()
    region = region or "us-east-1"
    return {
        "AWS_ACCESS_KEY_ID": DUMMY_KEY,
        "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": os.environ.get("AWS_DEFAULT_REGION") or region,
    }


def _in_region(address: str, path: str, authorization: str) -> str:
    """Returns the address in the region for which the application signed its request."""
    if scope := re.search(rf"/({_REGION})/[\w-]+/aws4_request", authorization):
        return address.replace("REGION", scope[1])
    return address.replace("REGION", _app_variables()["AWS_REGION"])


AMAZON = Maker(
    default_url=_URL,
    url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    key_variable=_TOKEN_VARIABLE,
    headers=bearer,
    url_variables={"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": _URL},
    in_region=_in_region,
    cloud=Cloud(
        find_url=lambda: _URL.replace("REGION", _usual_region()),
        is_own=lambda address: _region_in(address) is not None,
        signer=_Signer,
        priced_as=_EXAMPLE_URL,
        credential_variables=("AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
        app_variables=_app_variables,
    ),
)
