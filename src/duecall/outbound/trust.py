"""The certificate authorities that HTTPS targets are verified against."""

import ssl
import tempfile
from pathlib import Path

import certifi

from duecall.errors import BadRequest, shown
from duecall.settings import Settings


def check_trust(settings: Settings) -> None:
    """Raises BadRequest if `ca_file` is set and is of no use."""
    if settings.ca_file is None:
        return
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    named = f"--ca-file: {shown(settings.ca_file)}"
    try:
        context.load_verify_locations(settings.ca_file)
    except ssl.SSLError:
        pass
    except OSError as error:
        raise BadRequest(f"{named} cannot be read: {error.strerror}") from None
    if not context.cert_store_stats()["x509"]:
        raise BadRequest(
            f"{named} holds no readable certificate; expected PEM (-----BEGIN CERTIFICATE-----)"
        )


class Bundle:
    """The system's authorities and `ca_file` as one file.

    libcurl keeps what it parsed only if it is given a single file and no directory; otherwise it
    parses every certificate again for each connection.
    """

    def __init__(self, settings: Settings) -> None:
        self.path = ssl.get_default_verify_paths().cafile or certifi.where()
        self._joined = None
        if settings.ca_file is not None:
            # A file without a name is not left behind by `kill -9`, nor swept out of /tmp.
            self._joined = tempfile.TemporaryFile()  # noqa: SIM115
            for source in (self.path, settings.ca_file):
                self._joined.write(Path(source).read_bytes().removeprefix(b"\xef\xbb\xbf") + b"\n")
            self.path = f"/dev/fd/{self._joined.fileno()}"
            self.rewind()

    def rewind(self) -> None:
        """libcurl reads the file again once a day, and on macOS it shares our position in it."""
        if self._joined:
            self._joined.seek(0)

    def close(self) -> None:
        if self._joined:
            self._joined.close()
