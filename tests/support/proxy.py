"""A real nginx in front of a server's gRPC port."""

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
    listen 127.0.0.1:{port} http2;
    {settings}
    location / {{ grpc_pass grpc://{upstream}; }}
  }}
}}
"""


@contextlib.contextmanager
def nginx(directory, upstream, settings=""):
    """Yields its address. Its limits are nginx's defaults, unless `settings` change them."""
    port = free_port()
    directory.mkdir()
    (directory / "nginx.conf").write_text(
        CONFIGURATION.format(port=port, upstream=upstream, settings=settings))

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
