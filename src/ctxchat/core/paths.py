"""Where ctxchat keeps things. `CTXCHAT_HOME` moves all of it into one folder."""

import os
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import quote

import platformdirs


@dataclass(frozen=True)
class Paths:
    config: Path
    data: Path
    cache: Path

    @classmethod
    def find(cls) -> "Paths":
        if home := os.environ.get("CTXCHAT_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        dirs = platformdirs.PlatformDirs("ctxchat", appauthor=False)
        return cls(dirs.user_config_path, dirs.user_data_path, dirs.user_cache_path)

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(home, home, home / "cache")

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def themes(self) -> Path:
        return self.config / "themes"

    @property
    def log_file(self) -> Path:
        return self.data / "ctxchat.log"

    @property
    def database(self) -> Path:
        return self.data / "ctxchat.db"


def private_folder(folder: Path) -> Path:
    """Create a folder that only this user can enter, and likewise its missing parents."""
    for each in reversed([folder, *takewhile(lambda parent: not parent.exists(), folder.parents)]):
        each.mkdir(mode=0o700, exist_ok=True)
    return folder


def sqlite_uri(absolute: PurePath) -> str:
    """`Path.as_uri` would put a UNC path's server in the authority, which SQLite refuses."""
    path = quote(os.fsencode(absolute.as_posix()), safe="/:")
    return f"file:///{path.removeprefix('/')}"
