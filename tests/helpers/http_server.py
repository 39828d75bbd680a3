"""A configurable HTTP server on loopback."""

import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class FileServer(HTTPServer):
    """Serves `body` at every path, and records the requests.

    Attributes:
        requests: The (path, headers) of each request.
        error_statuses: Statuses to send, one for each request, before the first success.
        num_missing_bytes: How much longer Content-Length is than the body.
        supports_ranges: Whether a Range header is honored.
        redirect_url: If not None, every request is redirected to this URL.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), FileRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.body = b""
        self.requests = []
        self.error_statuses = []
        self.num_missing_bytes = 0
        self.supports_ranges = True
        self.redirect_url = None

    def enable_tls(self, certificate_path, key_path):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate_path, key_path)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")


class FileRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        byte_range = self.headers["Range"]
        if server.error_statuses:
            self.send_body(server.error_statuses.pop(0), b"")
        elif server.redirect_url:
            self.send_body(302, b"", location=server.redirect_url)
        elif byte_range and server.supports_ranges:
            last_index = int(byte_range.removeprefix("bytes=0-"))
            self.send_body(206, server.body[: last_index + 1])
        else:
            self.send_body(200, server.body)

    def send_body(self, status, body, location=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body) + self.server.num_missing_bytes)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def run_server_in_thread(server):
    """Run `server` in a thread, and shut it down on exit."""
    with server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
