"""The files that a new project starts from."""

import os
from pathlib import Path

from ...sim.data import sample
from ...sim.errors import SettingError

_STARTERS = Path(__file__).parent


def _prices() -> str:
    return sample().frame("AAPL").loc["2010":].dropna(axis=1, how="all").to_csv(lineterminator="\n")


def init(folder: str | os.PathLike[str] = ".") -> dict[str, list[Path]]:
    """Write `suite.yaml`, `agent.py` and sample prices. A file that is there is left as it is.

    Gives the paths that were `written`, and those that were `kept`.
    """
    root = Path(folder).expanduser()
    texts = {
        "suite.yaml": (_STARTERS / "suite.yaml").read_text("utf-8"),
        "agent.py": (_STARTERS / "agent.txt").read_text("utf-8"),
        "prices/AAPL.csv": _prices(),
    }
    done: dict[str, list[Path]] = {"written": [], "kept": []}
    for name, text in texts.items():
        path = root / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not (kept := os.path.lexists(path)):
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise SettingError(f"Cannot write {path}: {error.strerror}.") from None
        done["kept" if kept else "written"].append(path)
    return done
