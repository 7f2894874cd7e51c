"""MCL-WiC (Martelli et al. 2021): trained on English, and scored in one of five languages."""

import zipfile
from pathlib import Path, PurePosixPath

from wicexp.config import Places, TaskConfig
from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable, fetch
from wicexp.io.files import atomic_file
from wicexp.tasks.pairs.files import read_split
from wicexp.text.uses import Split

URL = "https://raw.githubusercontent.com/SapienzaNLP/mcl-wic/30d05d85a9902081bec8ca2eb2ba552e7570b1e7/"
CHECKSUMS = {
    "SemEval-2021_MCL-WiC_all-datasets.zip": "595008e12a88c701850ddd0ca1e42d2a3385d51a6bac451f358f2d770b0ce6e0",
    "SemEval-2021_MCL-WiC_test-gold-data.zip": "e94a0acbf035610c86efa327dcf156159159e2c37627e78b64098a7242f11e62",
}


def read_mcl_wic(task: TaskConfig, places: Places) -> tuple[Path, dict[str, Split]]:
    own = Path(task.path).expanduser() if task.path else places.data_folder and places.data_folder / "mcl_wic"
    folder = own if own and (task.path or own.is_dir()) else _downloaded(task, places)
    names = {"train": "training.en-en", "dev": f"dev.{task.language}-{task.language}"}
    names |= {"test": f"test.{task.language}-{task.language}"} if task.test else {}
    splits = {}
    for split, name in names.items():
        data, gold = (min(folder.rglob(f"{name}.{kind}"), default=None) for kind in ("data", "gold"))
        if split != "test" and not (data and gold):
            raise WicexpError(f"{folder} has no {name}.{'gold' if data else 'data'}. Unpack MCL-WiC's zip there.")
        if data:
            splits[split] = read_split(data, needs_labels=split != "test", gold=gold)
    return folder, splits


def _downloaded(task: TaskConfig, places: Places) -> Path:
    folder = places.cache_folder / "mcl_wic"
    for name, checksum in list(CHECKSUMS.items())[: 1 + task.test]:
        try:
            path = fetch("MCL-WiC", f"{(task.url or URL).rstrip('/')}/{name}", folder / name, checksum, places.offline)
        except Unreachable:
            if "gold" not in name:
                raise
            continue
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.namelist():
                    target = folder / PurePosixPath(member).name
                    if target.suffix in (".data", ".gold") and not target.exists():
                        with atomic_file(target) as file:
                            file.write(archive.read(member))
        except zipfile.BadZipFile as error:
            raise WicexpError(f"{path} is cut short or damaged. Delete it, and it will be downloaded again.") from error
    return folder
