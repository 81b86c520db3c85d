"""A policy that was trained in the Gymnasium environment, as an agent and as an analyst's tool."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from typing_extensions import TypeIs

from ...sim import AgentError, Proposal, ProposedOrder, SettingError, View
from ...tools import MaskedView, Tool
from ..fingerprint import fingerprint

if TYPE_CHECKING:
    from ...sim.gym import ActionScheme, ObserverScheme, Scene


class Predictor(Protocol):
    """A trained model, as stable-baselines3 has them."""

    # Gymnasium leaves the type of an observation to each environment.
    def predict(self, observation: Any, /, *, deterministic: bool) -> tuple[object, object]:
        """The action, and the state of a recurrent policy or else None."""
        ...


def _predicts(model: object) -> TypeIs[Predictor]:
    return hasattr(model, "predict")


class _Network:
    """A stable-baselines3 model as it stands now, whatever training follows."""

    # That library is an optional one, so its types cannot be named.
    def __init__(self, model: Any) -> None:
        import cloudpickle

        trainer = hasattr(model, "get_vec_normalize_env")
        parts = (model.policy, model.get_vec_normalize_env()) if trainer else (model, None)
        # Not deepcopy, which refuses the tensors that a training step leaves behind.
        self._policy, self._scaler = pickle.loads(cloudpickle.dumps(parts))

    def digest(self) -> str:
        """Of all that decides an action. The buffers, logs and clocks of training do not."""
        weights = [tensor.cpu().numpy() for tensor in self._policy.state_dict().values()]
        parts: list[object] = [repr(self._policy), weights]
        if (scaler := self._scaler) is not None and scaler.norm_obs:
            own = scaler.obs_rms
            for each in [own] if hasattr(own, "mean") else own.values():
                parts += [each.mean, each.var]
            parts += [scaler.clip_obs, scaler.epsilon]
        return fingerprint(parts)

    def predict(self, observation: object, /, *, deterministic: bool) -> tuple[object, object]:
        seen = observation if self._scaler is None else self._scaler.normalize_obs(observation)
        return self._policy.predict(seen, deterministic=deterministic)

    def __deepcopy__(self, memo: object) -> "_Network":
        return self


@dataclass(eq=False)
class Policy:
    """Acts as `model` would in `env`, whose observer and action scheme it takes.

    `model` is a stable-baselines3 model, anything else with such a `predict`, or a function from
    an observation to an action. Costs, fills and whether shorts are allowed are the run's own.
    """

    model: InitVar[Predictor | Callable[..., object]]
    env: InitVar[object]
    identity: object = field(init=False, repr=False)
    """What stands for the model in a run's id: a digest of a network's weights, or else itself."""
    action_scheme: "ActionScheme" = field(init=False)
    observer_scheme: "ObserverScheme" = field(init=False)
    window_size: int = field(init=False)

    def __post_init__(self, model: Predictor | Callable[..., object], env: object) -> None:
        from ...sim.gym import TradingEnv

        if not isinstance(env := getattr(env, "unwrapped", env), TradingEnv):
            raise SettingError("Policy needs the TradingEnv that the model was trained in.")
        if not (callable(model) or _predicts(model)):
            raise SettingError("A policy's model needs predict(observation), or is a function.")
        for space in "observation_space", "action_space":
            if getattr(model, space, (own := getattr(env, space))) != own:
                raise SettingError(f"The model was trained with another {space} than the env's.")
        network = _predicts(model) and hasattr(getattr(model, "policy", model), "state_dict")
        self._model = _Network(model) if network else model
        self.identity = self._model.digest() if isinstance(self._model, _Network) else model
        self.action_scheme, self.observer_scheme = copy.deepcopy(
            (env.action_scheme, env.observer_scheme)
        )
        self.window_size, self._symbols = env.window_size, env.symbols
        self._following: tuple[View, Scene, int] | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_following": None}

    def decide(self, view: View) -> Proposal | None:
        """The orders for the model's action, or None until the observer has a full window."""
        if (acted := self._act(view)) is None:
            return None
        _, action, orders = acted
        allowed = [each for each in orders if view.shorts or each.action != "short"]
        note = "" if len(allowed) == len(orders) else " It would go short, but shorts are off."
        return Proposal(allowed, f"The policy chose action {action}.{note}")

    def as_tool(self, name: str = "policy") -> Tool:
        """A tool that tells an analyst what the policy would do with the account as it is."""

        def consult(view: View) -> str:
            if (acted := self._act(view)) is None:
                return "The policy has not seen enough bars yet."
            scene, _, orders = acted
            lines = {
                symbol: _stance(position.size, [each for each in orders if each.symbol == symbol])
                for symbol, position in scene.positions.items()
            }
            # Masked here and then sorted, since the order of the symbols would tell them apart.
            mask = view.mask if isinstance(view, MaskedView) else str
            return "\n".join(sorted(mask(f"{symbol}: {line}") for symbol, line in lines.items()))

        # A stored run rebuilds tradetrial's own tools by name, and this one holds the user's model.
        consult.__module__ = "policy"
        about = "What a trained reinforcement-learning policy would do now. It can be wrong."
        return Tool(consult, name, about)

    def _act(self, view: View) -> "tuple[Scene, object, list[ProposedOrder]] | None":
        from ...sim.gym.schemes import checked_action, proposed

        following = self._following
        if following is None or following[0] is not view:
            following = self._following = self._follow(view)
        _, scene, earliest = following
        if scene.current_step < earliest:
            return None
        seen, model = self.observer_scheme.get_observation(scene), self._model
        action, memory = (
            model.predict(seen, deterministic=True) if _predicts(model) else (model(seen), None)
        )
        if memory is not None:
            raise AgentError("A recurrent policy needs its state kept: wrap it in your own agent.")
        action = checked_action(action, self.action_scheme.action_space)
        return scene, action, proposed(self.action_scheme.get_orders(action, scene), scene)

    def _follow(self, view: View) -> "tuple[View, Scene, int]":
        from ...sim.gym import Scene

        scene = Scene.of(view)
        trained, given = self._symbols, scene.symbols
        if len(trained) != len(given) or (trained != given and set(trained) == set(given)):
            raise SettingError(
                f"The policy was trained on {', '.join(trained[:5])}, and the run has "
                f"{', '.join(given[:5])}. Give it as many symbols, in the same order."
            )
        return view, scene, scene.earliest(self.observer_scheme, self.window_size)


def _stance(held: float, orders: list[ProposedOrder]) -> str:
    """In words and weights only: a count of shares would give a masked price away."""
    verbs = {"buy": "buy", "sell": "sell", "short": "go short", "cover": "cover the short"}
    steps = [
        verbs[each.action] + ("" if each.weight is None else f" to {each.weight:.0%} of equity")
        for each in orders
        if each.action in verbs
    ]
    return ", then ".join(steps) or f"stay {'long' if held > 0 else 'short' if held else 'flat'}"
