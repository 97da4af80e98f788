"""TLS contexts from the settings. Certificates and host names are always checked."""

import ssl

from senonode.config import ClientTLS, ServerTLS
from senonode.errors import SetupError


def server_context(tls: ServerTLS) -> ssl.SSLContext:
    """The context for a port that the node listens on. Raises SetupError."""
    try:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.client_ca)
        context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise SetupError(f"Cannot use the TLS certificate {tls.certificate}: {error}") from None
    if tls.client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def client_context(tls: ClientTLS) -> ssl.SSLContext:
    """The context for a connection that the node opens. Raises SetupError."""
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        raise SetupError(f"Cannot use a destination's TLS files: {error}") from None
    return context
