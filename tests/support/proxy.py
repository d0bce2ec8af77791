"""A real nginx in front of a server's gRPC port or its dashboard."""

import contextlib
import socket
import subprocess

from support.server import free_port
from support.waiting import wait_for

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log access.log;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port} {site}
  }}
}}
"""


def nginx(directory, upstream, settings=""):
    """Yields its address. Its limits are nginx's defaults, unless `settings` change them."""
    return _serve(directory, f"http2; {settings} location / {{ grpc_pass grpc://{upstream}; }}")


def nginx_for_dashboard(directory, url, path=""):
    """Yields its address. It serves the dashboard under `path`, as docs/dashboard.md has it."""
    return _serve(directory, f"; location {path}/ {{ proxy_pass {url}/; }}")


@contextlib.contextmanager
def _serve(directory, site):
    port = free_port()
    directory.mkdir()
    (directory / "nginx.conf").write_text(CONFIGURATION.format(port=port, site=site))

    def accepts():
        assert process.poll() is None, (directory / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = ["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(accepts, "nginx to start")
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
