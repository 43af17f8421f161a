"""Finding a published file on this machine, or else fetching it once."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from sysid_cli.core.errors import InputError, MissingData

TIMEOUT = (3, 30)  # seconds to connect, and to wait for the next bytes


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download_folder() -> Path:
    return Path(os.environ.get("SYSID_CACHE") or platformdirs.user_cache_dir("sysid")) / "data"


@dataclass(frozen=True)
class PublishedFile:
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def local(self) -> Path | None:
        """The checked copy in the folder that SYSID_DATA names, or else among the downloads."""
        folder = os.environ.get("SYSID_DATA")
        if folder and (own := Path(folder).expanduser() / self.name).is_file():
            if file_digest(own) != self.sha256:
                raise InputError(
                    f"{own} is not the published file: its SHA-256 should be {self.sha256}. "
                    f"Get it again from {self.url}, or use your version with `data: {{file: ...}}`."
                )
            return own
        kept = download_folder() / self.name
        return kept if kept.is_file() and file_digest(kept) == self.sha256 else None

    def fetch(self) -> Path:
        if path := self.local():
            return path
        if os.environ.get("SYSID_OFFLINE", "0") not in ("", "0"):
            raise self._missing("SYSID_OFFLINE forbids a download")
        import pooch

        pooch.get_logger().setLevel("WARNING")
        print(f"Downloading {self.url}", file=sys.stderr)
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT)
        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.name, download_folder(), downloader=downloader))
        except ValueError as error:
            raise self._missing("the download had the wrong checksum") from error
        except OSError as error:
            raise self._missing(f"the download failed ({error.strerror or type(error).__name__})") from error

    def _missing(self, reason: str) -> MissingData:
        folder = os.environ.get("SYSID_DATA")
        place = folder or f"{download_folder()}, or in a folder that SYSID_DATA names"
        return MissingData(f"{self.name} is not on this machine, and {reason}. Save {self.url} in {place}.")
