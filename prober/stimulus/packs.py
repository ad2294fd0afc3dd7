"""Robby's fixture packs: fetching or importing one, verifying it, and finding its clips."""

import contextlib
import hashlib
import json
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from prober.audio import decoding
from prober.errors import InputError, skipping_damaged
from prober.files import Stored, keep_out_of_git, read_stored, replacing, sha256, write_stored

RELEASES = "https://github.com/LAION-AI/Humaneness-Voice/releases/download/"
MAX_BYTES = 200_000_000  # packed or unpacked; the largest published pack has 1.7 MB
MAX_FILES = 2000
INDEX_FILE = "pack.json"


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
    schema_version: int = 1
    name: str
    published: bool  # its hash is that of the published pack
    clips: dict[str, PackClip]


_Files = dict[PurePosixPath, Callable[[], bytes]]


def _zipped(archive: zipfile.ZipFile, origin: str) -> _Files:
    """Nothing is ever unpacked under a name from the archive. An archive that asks for that is refused anyway."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"{origin}: holds over {MAX_FILES} files or {MAX_BYTES // 10**6} MB. It is no fixture pack.")
    files: _Files = {}
    for member in members:
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or member.external_attr >> 28 == 0o12:
            raise InputError(f"{origin}: '{member.filename}' leads out of the archive. Get the pack again.")
        files[name] = lambda member=member: archive.read(member)  # type: ignore[misc]
    return files


def _json(files: _Files, name: PurePosixPath, origin: str) -> Any:
    try:
        return json.loads(files[name]())
    except (ValueError, RecursionError):
        raise InputError(f"{origin}: {name} is not JSON. Get the pack again.") from None


def _cases(files: _Files, origin: str) -> tuple[str, PurePosixPath | None, list[tuple[PurePosixPath, Any]]]:
    """Which pack this is, its manifest, and each clip's file with what is said about it."""
    found = []
    manifests = sorted(name for name in files if name.name == "manifest.json")
    for manifest in manifests:
        data = _json(files, manifest, origin)
        cases = data.get("cases") if isinstance(data, dict) else None
        if cases and isinstance(cases, list) and all(isinstance(case, dict) for case in cases):
            kind = "robby-v2" if data.get("version") == 2 else "robby-v1" if data.get("schema_version") == 1 else None
            listed = [(manifest.parent / str(case.get("file")), case) for case in cases]
            found += [(kind, manifest, listed)] if kind else []
    if len(found) > 1:
        raise InputError(f"{origin}: holds {len(found)} packs. Import the folder of each by itself.")
    if found:
        return found[0]
    audio = [name for name in files if name.suffix.lower() in decoding.SUFFIXES and name.with_suffix(".json") in files]
    if manifests and not audio:
        raise InputError(f"{origin}: {manifests[0]} is not that of a known pack. Name one of Robby's, version 1 or 2.")
    if not audio:
        raise InputError(f"{origin}: has no manifest.json, and no audio with a .json beside it. Name a fixture pack.")
    return "robby-stop", None, [(name, _json(files, name.with_suffix(".json"), origin)) for name in audio]


class Packs:
    """The packs of a home. Clips are stored under their hashes."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "fixtures" / "packs"

    def installed(self) -> list[Pack]:
        packs = []
        for path in filter(Path.exists, (self._folder / name / INDEX_FILE for name in PUBLISHED)):
            with skipping_damaged():
                packs.append(read_stored(path, Pack, "Import the pack again."))
        return packs

    def clips(self) -> dict[str, tuple[Pack, PackClip]]:
        return {name: (pack, clip) for pack in reversed(self.installed()) for name, clip in pack.clips.items()}

    def file(self, pack: Pack, clip: PackClip) -> Path:
        path = self._folder / pack.name / clip.file
        if not path.is_file() or sha256(path) != clip.sha256:
            raise InputError(f"{path}: is missing or was changed. Fetch or import the pack {pack.name} again.")
        return path

    def fetch(self, name: str) -> Pack:
        return self.add(PUBLISHED[name].url, PUBLISHED[name].zip_sha256)

    def add(self, source: str, zip_sha256: str | None = None) -> Pack:
        """From a URL, a zip or a folder. Nothing is stored unless every hash is right."""
        if Path(source).is_dir():
            if zip_sha256:
                raise InputError(f"{source}: a folder has no hash to check. Leave out --sha256.")
            paths = (path for path in Path(source).rglob("*") if path.is_file() and path.stat().st_size <= MAX_BYTES)
            return self._install({PurePosixPath(path.relative_to(source)): path.read_bytes for path in paths}, source)
        origin = source.partition("?")[0].rpartition("@")[2] if "://" in source else source
        with _local(source, origin) as path:
            found = sha256(path)
            named = (one.zip_sha256 for one in PUBLISHED.values() if source == one.url)
            if (wanted := (zip_sha256 or next(named, found)).lower()) != found:
                raise InputError(f"{origin}: its SHA-256 is {found}, not {wanted}. Get it again.")
            try:
                with zipfile.ZipFile(path) as archive:
                    return self._install(_zipped(archive, origin), origin, found)
            except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
                raise InputError(f"{origin}: not a whole, open zip archive. Get it again.") from None

    def _install(self, everything: _Files, origin: str, zip_sha256: str | None = None) -> Pack:
        files = {name: read for name, read in everything.items() if not name.name.startswith(".")}
        name, manifest, cases = _cases(files, origin)
        clips, sources = {}, {}
        for file, case in cases:
            if file not in files or file.suffix.lower() not in decoding.SUFFIXES:
                raise InputError(f"{origin}: lacks the audio file {file}. Get the pack again.")
            if not isinstance(case, dict) or not isinstance(case.get("text"), str):
                raise InputError(f"{origin}: gives no text for {file}. Get the pack again.")
            if (found := hashlib.sha256(files[file]()).hexdigest()) != str(case.get("sha256")).lower():
                raise InputError(f"{origin}: {file} does not have the hash that is listed for it. Get the pack again.")
            clip = PackClip(file=f"{found}{file.suffix.lower()}", text=case["text"], sha256=found)
            clips[str(case.get("name") or file.stem)], sources[clip.file] = clip, files[file]
        keep_out_of_git(self._folder)
        for file_name, read in sources.items():
            with replacing(self._folder / name / file_name) as draft:
                draft.write_bytes(read())
        pinned = PUBLISHED[name]
        same_manifest = bool(manifest and hashlib.sha256(files[manifest]()).hexdigest() == pinned.manifest_sha256)
        pack = Pack(name=name, published=same_manifest or zip_sha256 == pinned.zip_sha256, clips=clips)
        write_stored(self._folder / name / INDEX_FILE, pack)
        return pack


@contextlib.contextmanager
def _local(source: str, origin: str) -> Iterator[Path]:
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
                    if file.tell() > MAX_BYTES:
                        raise InputError(f"{origin}: larger than {MAX_BYTES // 10**6} MB. It is no fixture pack.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(
                f"{origin}: cannot be downloaded ({type(error).__name__}). "
                "Get the zip another way, and give it to `prober fixtures import`."
            ) from None
        file.flush()
        yield Path(file.name)
