"""Which version of a model wrote a reply. One name may stand for several over time.

A version is the name that the server gives in its reply. If the server also says which weights it
has loaded, a digest of that follows, as in `qwen3 #1f0c22ab`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ..trace import ModelCall
from .journal import Journal, SavedReply

_MARK = " #"


class ServedVersion:
    """What one run knows of the version that now answers to a model's name."""

    def __init__(
        self, model: str, journal: Journal | None, list_weights: Callable[[], str | None]
    ) -> None:
        """`model` is the model's key. `list_weights` asks the server, and may find nothing."""
        self._model, self._journal, self._list_weights = model, journal, list_weights
        self._listed = False
        self._weights: str | None = None

    def stamp(self, entry: SavedReply) -> None:
        """Add the server's weights to a new reply's version, and tell the store's other runs."""
        if self._weights or not self._listed:
            self._list()
        if self._weights:
            entry.model_version = f"{entry.model_version or ''}{_MARK}{self._weights}"
        journal, version = self._journal, entry.model_version
        if journal and version and version != self._latest():
            journal.set_latest_version(self._model, version)

    def wrote(self, entry: SavedReply) -> bool:
        """Whether a saved reply is this version's, as far as is known without a model call."""
        name, weights = _split(entry.model_version)
        if weights and (loaded := self.weights()):
            return weights == loaded
        return not _differ([(name, weights), _split(self._latest())])

    def weights(self) -> str | None:
        """A digest of the weights that the server has loaded, or had when it last said so."""
        if not self._listed:
            self._list()
        return self._weights or weights_of(self._latest()) or None

    def _latest(self) -> str | None:
        return self._journal.latest_version(self._model) if self._journal else None

    def _list(self) -> None:
        self._weights, self._listed = self._list_weights() or self._weights, True


def weights_of(version: str | None) -> str:
    """The digest of the weights in a version, or no text if it has none."""
    return _split(version)[1]


def versions_in(calls: Iterable[ModelCall]) -> dict[str, list[str]]:
    """For each model, the versions that answered, in order. A probe decides nothing."""
    found: dict[str, dict[str, None]] = {}
    for call in calls:
        if call.model_version and call.decision_id is not None:
            found.setdefault(call.model, {})[call.model_version] = None
    return {model: list(versions) for model, versions in found.items()}


def describe_mix(versions: Mapping[str, Sequence[str]]) -> str | None:
    """A sentence for each model that answered in more than one version, or None if none did."""
    mixed = (
        f"{model} answered as {' and as '.join(each)}."
        for model, each in versions.items()
        if _differ([_split(version) for version in each])
    )
    return " ".join(mixed) or None


def _split(version: str | None) -> tuple[str, str]:
    name, _, weights = (version or "").partition(_MARK)
    return name, weights


def _differ(versions: Sequence[tuple[str, str]]) -> bool:
    """A part that one of them lacks is no difference."""
    return any(len({each[part] for each in versions} - {""}) > 1 for part in (0, 1))
