"""The HTTP port: health checks and metrics for anyone who can reach it, and the console."""

import ipaddress
import socket
import threading
from collections.abc import Callable
from typing import Any, cast

import anyio.to_thread
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from senonode.config import Settings
from senonode.dicom.tls import server_context
from senonode.errors import SetupError
from senonode.monitoring.metrics import Metrics

_PROBES = ("/healthz", "/readyz", "/metrics")


def with_probes(
    console: ASGIApp | None,
    metrics: Metrics,
    alive: Callable[[], bool],
    obstacles: Callable[[], list[str]],
) -> ASGIApp:
    """The probes, and at every other path the console if there is one."""
    # Threads of their own, so that console requests that wait for the database hold up no probe.
    threads = anyio.CapacityLimiter(8)

    async def healthz(_: Request) -> Response:
        living = alive()
        return JSONResponse({"alive": living}, 200 if living else 503)

    async def readyz(_: Request) -> Response:
        found = await anyio.to_thread.run_sync(obstacles, limiter=threads)
        return JSONResponse({"ready": not found, "obstacles": found}, 503 if found else 200)

    async def scrape(_: Request) -> Response:
        text = await anyio.to_thread.run_sync(generate_latest, metrics.registry, limiter=threads)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    routes: list[BaseRoute] = list(map(Route, _PROBES, (healthz, readyz, scrape)))
    if console:
        routes.append(Mount("/", console))
    return Starlette(routes=routes)


def serve_http(app: ASGIApp, settings: Settings) -> int:
    """Serve in a thread until the process ends, and return the port."""
    family = socket.AF_INET6 if settings.http_host.version == 6 else socket.AF_INET
    try:
        listening = socket.create_server(
            (str(settings.http_host), settings.http_port), family=family
        )
    except OSError as error:
        raise SetupError(f"Cannot listen on HTTP port {settings.http_port}: {error}.") from None
    # Accepted connections inherit it.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        _behind_proxies(app, settings),
        # The access log would hold searches for names. The audit trail says who saw what.
        access_log=False,
        log_config=None,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=256,
    )
    config.load()
    if settings.http_tls:
        config.ssl = server_context(settings.http_tls)
    server = uvicorn.Server(config)
    threading.Thread(target=server.run, args=([listening],), daemon=True).start()
    port: int = listening.getsockname()[1]
    return port


def _behind_proxies(app: ASGIApp, settings: Settings) -> ASGIApp:
    """Believe only declared proxies, and without TLS of our own show the console only to them."""
    if not settings.http_proxies:
        return app
    networks = [str(network) for network in settings.http_proxies]
    proxied: Any = ProxyHeadersMiddleware(cast(Any, app), networks)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not settings.http_tls and scope["path"] not in _PROBES:
            client = ipaddress.ip_address(scope["client"][0])
            if not any(client in network for network in settings.http_proxies):
                await Response("Use the proxy's address.", 403)(scope, receive, send)
                return
        await proxied(scope, receive, send)

    return guard
