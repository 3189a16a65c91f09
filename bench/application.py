"""A web application as people run one: gunicorn's workers behind nginx, both at their defaults."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.harness import eventually
from tests.harness.processes import family, free_port, kill_all

_NGINX = """
    daemon off; master_process off; pid pid; events {{ worker_connections 4096; }}
    http {{
        log_format timed '$msec $request_time $status $uri';
        access_log access.log timed;
        client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
        uwsgi_temp_path uwsgi; scgi_temp_path scgi;
        server {{ listen 127.0.0.1:{front}; location / {{ proxy_pass http://127.0.0.1:{back}; }} }}
    }}
"""


def handle(environ, start_response):
    """Answers /WHO/MILLISECONDS after that long."""
    environ["wsgi.input"].read()
    time.sleep(int(environ["PATH_INFO"].rpartition("/")[2]) / 1000)
    start_response("200 OK", [("content-length", "0")])
    return []


class Application:
    def __init__(self, url, log):
        self.url, self._log = url, log

    def spans(self, who):
        """Returns when each request under /WHO/ began and ended, in seconds, by its start."""
        lines = map(str.split, self._log.read_text().splitlines())
        return sorted(
            (float(end) - float(took), float(end))
            for end, took, _, path in lines
            if path.startswith(f"/{who}/")
        )


@contextmanager
def application(folder, workers, threads=1):
    """Yields an `Application` that handles `workers` times `threads` requests at once."""
    front, back = free_port(), free_port()
    (folder / "conf").write_text(_NGINX.format(front=front, back=back))
    gunicorn = [sys.executable, "-m", "gunicorn", "bench.application:handle", "--log-level=error"]
    gunicorn += [f"--bind=127.0.0.1:{back}", f"--workers={workers}", f"--threads={threads}"]
    nginx = ["nginx", "-p", folder, "-c", "conf", "-e", "stderr"]
    with ExitStack() as stack:
        for command in (gunicorn, nginx):
            process = stack.enter_context(subprocess.Popen(command, cwd=Path(__file__).parents[1]))
            stack.callback(lambda process=process: kill_all(family(process)))
        eventually(lambda: _is_open(front) and _is_open(back), "nginx and gunicorn")
        yield Application(f"http://127.0.0.1:{front}", folder / "access.log")


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
