"""Robby's fixture packs: fetching or importing one, verifying it, and finding its clips."""

import contextlib
import functools
import hashlib
import json
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from prober import stages
from prober.audio import decoding
from prober.errors import InputError, skipping_damaged
from prober.files import Stored, keep_out_of_git, read_stored, replacing, sha256, write_stored

RELEASES = "https://github.com/LAION-AI/Humaneness-Voice/releases/download/"
MAX_BYTES = 200_000_000  # packed or unpacked; the largest published pack has 1.7 MB
MAX_FILES = 2000
INDEX_FILE = "pack.json"
_MAX_MB = MAX_BYTES // 10**6


@dataclass(frozen=True)
class Published:
    url: str
    zip_sha256: str
    manifest_sha256: str | None = None


# Where two packs hold a clip, the earlier one here wins. v2 holds all of v1.
PUBLISHED = {
    "robby-v2": Published(
        f"{RELEASES}robby-test-fixtures-v2/robby-adversarial-fixtures-v2.zip",
        "1319d3ddf25c3c8bf213fb5857d67093d11812c2bfd56fec5235503d01e62002",
        "eda49b7885f4e1dd694b807d5e6183933d4c03e3579c24fadf1e5f9f1bab36ad",
    ),
    "robby-stop": Published(
        f"{RELEASES}robby-caption-bridges-v1/robby-completion-stop-fixtures-v1.zip",
        "d81e2150c1be7909d5766075da5157cf40370fd4fdc8da92f9063084c059161c",
    ),
    "robby-v1": Published(
        f"{RELEASES}robby-test-fixtures-v1/robby-synthetic-fixtures.zip",
        "ad3c6036e22d7032e1751089a6f616084a4ab79db0c3b934a85177dc5f907695",
    ),
}
NEEDED = ("robby-v2", "robby-stop")


class PackClip(Stored):
    file: str
    text: str
    sha256: str


class Pack(Stored):
    """`pack.json`: the index of an installed pack."""

    schema_version: int = 1
    name: str
    published: bool  # its hash is that of the published pack
    clips: dict[str, PackClip]


_Files = dict[PurePosixPath, Callable[[], bytes]]  # what reads each file of a zip or folder


class _Contents(NamedTuple):
    pack_name: str
    manifest: PurePosixPath | None
    cases: list[tuple[PurePosixPath, Any]]  # each clip's file, and the JSON that describes it


def _corrupt(origin: str, problem: str) -> InputError:
    return InputError(f"{origin}: {problem}. Get the pack again.")


def _zipped(archive: zipfile.ZipFile, origin: str) -> _Files:
    """Lists an archive, and refuses one that is too large or whose names lead out of it.

    Nothing is ever unpacked under a name from the archive, so that refusal is a second guard.
    """
    members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        problem = f"holds over {MAX_FILES} files or {_MAX_MB} MB."
        raise InputError(f"{origin}: {problem} It is no fixture pack.")
    files: _Files = {}
    for member in members:
        name = PurePosixPath(member.filename.replace("\\", "/"))
        is_link = stat.S_ISLNK(member.external_attr >> 16)  # the high half is the Unix mode
        if name.is_absolute() or ".." in name.parts or is_link:
            raise _corrupt(origin, f"'{member.filename}' leads out of the archive")
        files[name] = functools.partial(archive.read, member)
    return files


def _in_folder(folder: Path) -> _Files:
    return {
        PurePosixPath(path.relative_to(folder)): path.read_bytes
        for path in folder.rglob("*")
        if path.is_file() and path.stat().st_size <= MAX_BYTES
    }


def _json(files: _Files, name: PurePosixPath, origin: str) -> Any:
    try:
        return json.loads(files[name]())
    except (ValueError, RecursionError):
        raise _corrupt(origin, f"{name} is not JSON") from None


def _sha256_of(files: _Files, name: PurePosixPath) -> str:
    return hashlib.sha256(files[name]()).hexdigest()


def _is_audio(name: PurePosixPath) -> bool:
    return name.suffix.lower() in decoding.SUFFIXES


def _listed_in(manifest: PurePosixPath, data: Any) -> _Contents | None:
    """Returns what a manifest lists, or None if it is not that of a known pack."""
    cases = data.get("cases") if isinstance(data, dict) else None
    if not (cases and isinstance(cases, list) and all(isinstance(case, dict) for case in cases)):
        return None
    listed = [(manifest.parent / str(case.get("file")), case) for case in cases]
    if data.get("version") == 2:
        return _Contents("robby-v2", manifest, listed)
    if data.get("schema_version") == 1:
        return _Contents("robby-v1", manifest, listed)
    return None


def _contents(files: _Files, origin: str) -> _Contents:
    """Finds which pack this is: by its manifest, or else by a .json beside each audio file."""
    manifests = sorted(name for name in files if name.name == "manifest.json")
    listings = (_listed_in(manifest, _json(files, manifest, origin)) for manifest in manifests)
    found = [contents for contents in listings if contents]
    if len(found) > 1:
        remedy = "Import the folder of each by itself."
        raise InputError(f"{origin}: holds {len(found)} packs. {remedy}")
    if found:
        return found[0]
    audio = [name for name in files if _is_audio(name) and name.with_suffix(".json") in files]
    if audio:
        cases = [(name, _json(files, name.with_suffix(".json"), origin)) for name in audio]
        return _Contents("robby-stop", None, cases)
    if manifests:
        remedy = "Name one of Robby's, version 1 or 2."
        raise InputError(f"{origin}: {manifests[0]} is not that of a known pack. {remedy}")
    problem = "has no manifest.json, and no audio with a .json beside it."
    raise InputError(f"{origin}: {problem} Name a fixture pack.")


def _verified_clip(files: _Files, file: PurePosixPath, case: Any, origin: str) -> PackClip:
    if file not in files or not _is_audio(file):
        raise _corrupt(origin, f"lacks the audio file {file}")
    if not isinstance(case, dict) or not isinstance(case.get("text"), str):
        raise _corrupt(origin, f"gives no text for {file}")
    digest = _sha256_of(files, file)
    if digest != str(case.get("sha256")).lower():
        raise _corrupt(origin, f"{file} does not have the hash that is listed for it")
    return PackClip(file=f"{digest}{file.suffix.lower()}", text=case["text"], sha256=digest)


class Packs:
    """The packs of a home. Clips are stored under their hashes."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "fixtures" / "packs"

    def installed(self) -> list[Pack]:
        """Returns the packs in the order of `PUBLISHED`. A damaged one only gets a warning."""
        packs = []
        for path in filter(Path.exists, (self._folder / name / INDEX_FILE for name in PUBLISHED)):
            with skipping_damaged():
                packs.append(read_stored(path, Pack, "Import the pack again."))
        return packs

    def clips(self) -> dict[str, tuple[Pack, PackClip]]:
        """Returns each installed clip by name, from the first pack in `PUBLISHED` that holds it."""
        packs = reversed(self.installed())
        return {name: (pack, clip) for pack in packs for name, clip in pack.clips.items()}

    def file(self, pack: Pack, clip: PackClip) -> Path:
        """Returns the path of a clip's audio, after checking its hash."""
        path = self._folder / pack.name / clip.file
        if not path.is_file() or sha256(path) != clip.sha256:
            remedy = f"Fetch or import the pack {pack.name} again."
            raise InputError(f"{path}: is missing or was changed. {remedy}")
        return path

    def fetch(self, name: str) -> Pack:
        """Downloads and installs one of `PUBLISHED`."""
        return self.add(PUBLISHED[name].url, PUBLISHED[name].zip_sha256)

    def add(self, source: str, zip_sha256: str | None = None) -> Pack:
        """Installs a pack from a URL, a zip or a folder, but only if every hash is right.

        Args:
            zip_sha256: The hash that the zip must have. That of a published URL is known.
        """
        if Path(source).is_dir():
            if zip_sha256:
                raise InputError(f"{source}: a folder has no hash to check. Leave out --sha256.")
            return self._install(_in_folder(Path(source)), source)
        origin = source
        if "://" in source:  # messages leave out its query and any password
            origin = source.partition("?")[0].rpartition("@")[2]
        hashes_by_url = {pack.url: pack.zip_sha256 for pack in PUBLISHED.values()}
        wanted = (zip_sha256 or hashes_by_url.get(source, "")).lower()
        with _local(source, origin) as path:
            found = sha256(path)
            if wanted and wanted != found:
                raise InputError(f"{origin}: its SHA-256 is {found}, not {wanted}. Get it again.")
            try:
                with zipfile.ZipFile(path) as archive:
                    return self._install(_zipped(archive, origin), origin, found)
            except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
                message = f"{origin}: not a whole, open zip archive. Get it again."
                raise InputError(message) from None

    def _install(self, everything: _Files, origin: str, zip_sha256: str | None = None) -> Pack:
        files = {name: read for name, read in everything.items() if not name.name.startswith(".")}
        name, manifest, cases = _contents(files, origin)
        clips = {}
        readers = {}
        for file, case in cases:
            clip = _verified_clip(files, file, case, origin)
            clips[str(case.get("name") or file.stem)] = clip
            readers[clip.file] = files[file]
        keep_out_of_git(self._folder)
        for file_name, read in readers.items():
            with replacing(self._folder / name / file_name) as draft:
                draft.write_bytes(read())
        pinned = PUBLISHED[name]
        same_manifest = bool(manifest and _sha256_of(files, manifest) == pinned.manifest_sha256)
        same_zip = zip_sha256 == pinned.zip_sha256
        pack = Pack(name=name, published=same_manifest or same_zip, clips=clips)
        write_stored(self._folder / name / INDEX_FILE, pack)
        return pack


@contextlib.contextmanager
def _local(source: str, origin: str) -> Iterator[Path]:
    """Yields the path of a zip. One behind a URL is downloaded to a temporary file."""
    if not source.startswith(("http://", "https://")):
        if not Path(source).is_file():
            raise InputError(f"{origin}: there is no such file or folder. Check the path.")
        yield Path(source)
        return
    import httpx

    with tempfile.NamedTemporaryFile() as file:
        try:
            with httpx.stream("GET", source, follow_redirects=True, timeout=30) as response:
                for data in response.raise_for_status().iter_bytes():
                    file.write(data)
                    n_bytes = int(response.headers.get("content-length") or 0)
                    share = response.num_bytes_downloaded / n_bytes if n_bytes else None
                    stages.report(f"Downloading {origin.rpartition('/')[2]}", share)
                    if file.tell() > MAX_BYTES:
                        message = f"{origin}: larger than {_MAX_MB} MB. It is no fixture pack."
                        raise InputError(message)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(
                f"{origin}: cannot be downloaded ({type(error).__name__}). "
                "Get the zip another way, and give it to `prober fixtures import`."
            ) from None
        file.flush()
        yield Path(file.name)
