"""Delivery by DICOMweb STOW-RS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests
from dicomweb_client.api import DICOMwebClient
from pydicom import dcmread

from senonode.config import StowDestination
from senonode.dicom.associations import UnreachableError

_ABOUT_THIS_OBJECT = (400, 409, 413, 415, 500)
_NO_SEARCH = (405, 501)


def send(destination: StowDestination, files: Sequence[tuple[str, Path]]) -> Iterator[str | None]:
    """Post files one by one, and yield for each an error or ``None``. Raises UnreachableError."""
    with _client(destination) as client:
        for _, path in files:
            try:
                answer = client.store_instances([dcmread(path)])
            except FileNotFoundError:
                yield "The report is missing from the spool."
            except requests.HTTPError as error:
                if _status(error) not in _ABOUT_THIS_OBJECT:
                    raise
                yield f"The destination answered with HTTP {_status(error)}."
            else:
                # A proxy's login page is a 200 too, so only the list of stored objects counts.
                stored = answer.get("ReferencedSOPSequence") and not answer.get("FailedSOPSequence")
                yield None if stored else "The destination did not list the report as stored."


def echo(destination: StowDestination) -> None:
    with _client(destination) as client:
        try:
            client.search_for_studies(search_filters={"StudyInstanceUID": "2.25.0"})
        except requests.HTTPError as error:
            if _status(error) not in _NO_SEARCH:
                raise


def _status(error: requests.HTTPError) -> int:
    return error.response.status_code if error.response is not None else 0


@contextmanager
def _client(destination: StowDestination) -> Iterator[DICOMwebClient]:
    session = requests.Session()
    # Patient data goes to the configured address, and to no proxy or redirect that others name.
    session.trust_env = False
    session.max_redirects = 0
    session.headers["Accept"] = "application/dicom+json"
    if destination.token:
        session.headers["Authorization"] = f"Bearer {destination.token.get_secret_value()}"
    elif destination.username:
        session.auth = (destination.username, destination.password.get_secret_value())
    if tls := destination.tls:
        session.verify = str(tls.ca) if tls.ca else True
        if tls.certificate:
            session.cert = (str(tls.certificate), str(tls.key or tls.certificate))
    client = DICOMwebClient(
        str(destination.url).rstrip("/"), session, timeout=destination.timeout_seconds
    )
    client.set_http_retry_params(retry=False)
    try:
        with session:
            yield client
    except requests.HTTPError as error:
        raise UnreachableError(f"{destination.url.host} answers HTTP {_status(error)}.") from None
    except requests.RequestException as error:
        cause = type(error).__name__
        raise UnreachableError(f"Cannot reach {destination.url.host}: {cause}.") from None
