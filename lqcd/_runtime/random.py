"""Counter-based random numbers."""

from collections.abc import Sequence

from lqcd._runtime import checks
from lqcd._runtime.pickling import pickled_from

STATE_VERSION = 1
MAX_DRAWS = 2**32


@pickled_from("lqcd._random")
class Random:
    """A stream of random fields, from a `seed` below 2^64.

    The numbers at a site follow from the seed, the number of earlier draws and the site's global
    position alone, not from the device, the threads or the ranks.
    """

    def __init__(self, seed: int) -> None:
        self._seed = checks.integer("seed", seed, 0, 2**64 - 1)
        self._draws = 0

    @property
    def state(self) -> tuple[int, int, int]:
        """The format's version, the seed, and the number of draws so far."""
        return STATE_VERSION, self._seed, self._draws

    @classmethod
    def from_state(cls, state: Sequence[int]) -> "Random":
        """The stream that goes on from `state`."""
        if len(state) != 3 or state[0] != STATE_VERSION:
            raise ValueError(f"{state!r} is not the state of a Random of version {STATE_VERSION}")
        rng = cls(state[1])
        rng._draws = checks.integer("the number of draws", state[2], 0, MAX_DRAWS)
        return rng

    def __reduce__(self) -> tuple[object, ...]:
        return Random.from_state, (self.state,)

    def __repr__(self) -> str:
        return f"<Random: seed {self._seed}, {self._draws} draws>"


def as_random(rng: "Random | int") -> Random:
    if not isinstance(rng, Random) and not hasattr(rng, "__index__"):
        raise TypeError(f"rng must be an lqcd.Random or an integer seed, not {type(rng).__name__}")
    return rng if isinstance(rng, Random) else Random(rng)


def next_key(rng: Random) -> tuple[int, int]:
    """The `key` for one launch of a random kernel."""
    if rng._draws == MAX_DRAWS:
        raise ValueError("this Random has given all of its 2^32 draws; start one with another seed")
    rng._draws += 1
    return (rng._seed + 2**63) % 2**64 - 2**63, rng._draws - 1
