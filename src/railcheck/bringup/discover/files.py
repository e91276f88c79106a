"""The draft's two files: where they go, proof that they load, and writing them."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from railcheck.bringup.errors import BringupError
from railcheck.inventory.load import load
from railcheck.inventory.model import Inventory, InventoryError

_INVENTORY = "inventory.yaml"


def cabling_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}-cabling.csv")


def check_output(output: Path, *, force: bool) -> None:
    if os.path.isdir(output):
        raise BringupError(f"{output} is a folder. Give a file, such as {output / 'site.yaml'}")
    if not (os.path.isdir(output.parent) and os.access(output.parent, os.W_OK | os.X_OK)):
        raise BringupError(f"cannot write {output}: {output.parent} is not a folder that you can write to")
    if not str(output.name).isprintable():
        raise BringupError(f"{output.name!r} has a control character. Choose another name")
    for path in (output, cabling_path(output)):
        if os.path.lexists(path) and not force:
            raise BringupError(f"{path} exists. Choose another name with -o, or add --force to overwrite it")


def load_text(text: str, beside: Mapping[str, str]) -> Inventory:
    """Raises BringupError with the loader's complaints, less their places in a file that nobody will see."""
    with tempfile.TemporaryDirectory(prefix="railcheck-") as folder:
        write({Path(folder, name): each for name, each in {_INVENTORY: text, **beside}.items()}, force=False)
        try:
            return load(Path(folder, _INVENTORY))
        except InventoryError as error:
            place = rf"(?m)^{re.escape(folder)}/.*?:\d+: (nodes\[\d+\]\.name: )?"
            raise BringupError(re.sub(place, "", str(error))) from None


def write(texts: Mapping[Path, str], *, force: bool) -> None:
    for path, text in texts.items():
        try:
            with path.open("w" if force else "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise BringupError(f"cannot write {path}: {error.strerror}") from None
