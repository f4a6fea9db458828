"""What lqcd's own actions share: their links and their constructor's keywords say all about them."""

from typing import Any, Self

from lqcd._quarks.base import QuarkOperator
from lqcd._runtime.tracing import Traced, holds_traced


def parameter(name: str, doc: str) -> Any:
    """A property for one of the keywords. A subclass may keep an attribute of its own under that name."""

    def get(self: "BuiltInQuarks") -> Any:
        return vars(self)[name] if name in vars(self) else self._keywords[name]

    def refuse_change(self: "BuiltInQuarks", value: Any) -> None:
        if type(self) is self._action() and value != self._keywords[name]:
            raise AttributeError(f"an operator never changes; replace({name}=...) gives another")
        vars(self)[name] = value

    return property(get, refuse_change, doc=doc)


class BuiltInQuarks(QuarkOperator):
    """The constructor sets `_keywords`. Their repr, pickles and replacements follow from those."""

    _keywords: dict[str, Any]
    _kernels_attribute: str  # what holds the kernels and their fields, which the constructor can make again

    def _action(self) -> Any:
        """lqcd's own class. A user's subclass of it may have a constructor with other arguments."""
        own = (kind for kind in type(self).__mro__ if kind.__module__.startswith("lqcd."))
        return next(kind for kind in own if not issubclass(kind, Traced))

    def _parameters(self) -> dict[str, Any]:
        return self._keywords

    def _shown_keywords(self) -> dict[str, Any]:
        return self._keywords

    def __repr__(self) -> str:
        terms = ", ".join(f"{name}={value}" for name, value in self._shown_keywords().items())
        return f"{self._action().__name__}({self._U!r}, {terms})"

    def __getstate__(self) -> dict[str, Any]:
        left_out = "_space", self._kernels_attribute
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._action().__init__(self, self._U, **self._keywords)

    def replace(self, **parameters: Any) -> Self:
        """The operator with other links `U`, or other values for some of the constructor's keywords."""
        keywords = {"U": self._U} | self._keywords | parameters
        if holds_traced((self, *parameters.values())):
            return self._action()(**keywords)
        other = object.__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if name not in parameters})
        self._action().__init__(other, **keywords)
        return other
