"""What the papers' priors share: independent coefficients c_k = weight_k g_k."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors.laws import Density
from hscale.scales.scale import Scale, frozen

Profile = ArrayLike | Callable[[Array], ArrayLike]


class Functions(Protocol):
    """Basis functions, on a scale or beyond it, as far as a prior tells them apart."""

    @property
    def squared_frequencies(self) -> list[Array]: ...
    @property
    def eigenvalues(self) -> Array: ...
    @property
    def resolutions(self) -> Array: ...


def check_scale(scale: Scale) -> Scale:
    """The `scale` argument of a prior or a model."""
    if not isinstance(scale, Scale):
        raise TypeError(f"scale must be a scale, such as hs.CosineScale(64), not {scale!r}")
    return scale


def _number_or_law(name: str, value: Any) -> float | Density:
    if not hasattr(value, "logpdf"):
        return checks.positive(name, value)
    law = Density(value, name)
    if law.low < 0:
        raise ValueError(f"{name} must be positive, but its law, {law}, reaches {law.low:g}")
    return law


def _profile_at(name: str, profile: Profile, eigenvalues: Array) -> Array:
    values = checks.finite(name, profile(eigenvalues) if callable(profile) else profile)
    if values.shape not in [(), eigenvalues.shape]:
        raise ValueError(f"{name} must have shape {eigenvalues.shape}, not {values.shape}")
    if values.min() < 0 or values.max() > 1e100:
        raise ValueError(f"{name} must lie from 0 to 1e100, not {values.min()} to {values.max()}")
    return np.broadcast_to(values, eigenvalues.shape).copy()


class ProductPrior(ABC):
    """weight_k = amplitude · rate_k^(−(regularity + d/2)), or amplitude times a given profile.

    Priors are immutable.
    """

    ORDER: ClassVar[str]  # what the regularity is called
    scale: Scale
    amplitude: Any
    density: Density | None
    laws: dict[str, Density]
    _rates: Array
    _profile: Array | None = None
    _function: Callable[[Array], ArrayLike] | None = None

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def _set_parameters(self, scale: Scale, **parameters: Any) -> None:
        checked = {name: _number_or_law(name, value) for name, value in parameters.items()}
        laws = {name: law for name, law in checked.items() if isinstance(law, Density)}
        self._set(scale=check_scale(scale), laws=laws, **{self.ORDER: None})
        self._set(**checked | {name: parameters[name] for name in laws})

    @classmethod
    def _from_profile(cls, name: str, scale: Scale, profile: Profile, amplitude: Any) -> Self:
        prior = cls.__new__(cls)
        prior._set_parameters(scale, amplitude=amplitude)
        prior._set(_profile=frozen(_profile_at(name, profile, scale.eigenvalues)))
        prior._set(_function=profile if callable(profile) else None)
        return prior

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError(f"priors are immutable: make a new one with the {name} that you want")

    __delattr__ = __setattr__

    def _shown(self, name: str) -> str:
        return f"{name}={self.laws.get(name, getattr(self, name))}"

    @abstractmethod
    def _rates_of(self, functions: Functions) -> Array:
        """What the regularity is a power of."""

    @property
    def regularity(self) -> float | None:
        """The order below which draws have finite Sobolev norms, unless it is random or unknown."""
        return None if self.ORDER in self.laws else getattr(self, self.ORDER)

    @property
    def weights(self) -> Array:
        """Each coefficient's weight, of the scale's shape."""
        if self.laws:
            raise ValueError(
                f"prior has a law for {' and '.join(self.laws)}, so its coefficients have no fixed "
                "size; prior.given(...) fixes it"
            )
        return frozen(self.weights_given({}))

    def weights_given(self, values: Mapping[str, Any]) -> Array:
        """The weights at these values of what is random. Their own axes come first."""

        def value(name: str) -> Any:
            given = np.asarray(values.get(name, getattr(self, name)))
            return given.reshape(given.shape + (1,) * self.scale.d)

        if self._profile is not None:
            return value("amplitude") * self._profile
        return value("amplitude") * self._rates ** -(value(self.ORDER) + self.scale.d / 2)

    def log_weights_beyond(self, functions: Functions) -> Array:
        """The logs of the weights of functions that the scale leaves out."""
        if self.regularity is not None:
            logs = -(self.regularity + self.scale.d / 2) * np.log(self._rates_of(functions))
        else:
            with np.errstate(divide="ignore", over="ignore"):
                logs = np.log(_profile_at("the prior", self._function or 0, functions.eigenvalues))
        return math.log(self.amplitude) + logs

    def given(self, **values: float) -> Self:
        """The prior at these values of some of the parameters that have laws."""
        if unknown := values.keys() - self.laws.keys():
            raise ValueError(f"{unknown.pop()} has no law in {self}")
        prior = copy.copy(self)
        prior._set(laws={name: law for name, law in self.laws.items() if name not in values})
        prior._set(**{name: checks.positive(name, value) for name, value in values.items()})
        return prior

    def sample(self, size: int | None = None, rng: Seed = None) -> Array:
        """One draw of the coefficients, or a stack of `size`."""
        stack, rng = (
            () if size is None else (checks.integer("size", size, 0),),
            checks.generator(rng),
        )
        checks.check_memory(sum(stack) * self.scale.size, f"size={size}", "ask for fewer draws")
        weights = self.weights_given(
            {name: law.sample(stack, rng) for name, law in self.laws.items()}
        )
        shape = stack + self.scale.shape
        return weights * (
            self.density.sample(shape, rng) if self.density else rng.standard_normal(shape)
        )
