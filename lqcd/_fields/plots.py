"""A picture of a plane of a field."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.fork_safe import fork_waits


def plot_plane(numbers: NDArray[Any], title: str, ax: Any) -> Any:
    """Draws numbers (y, x, all at a site): their value if that is one real number, and else their norm."""
    with fork_waits:
        import matplotlib.pyplot as plt

    is_real = numbers.shape[-1] == 1 and np.abs(numbers.imag).max() <= 1e-6 * np.abs(numbers.real).max()
    values = numbers[..., 0].real if is_real else np.linalg.norm(numbers, axis=-1)
    largest = np.abs(values).max()
    colors = {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest} if values.min() < 0 < values.max() else {}
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    ax.figure.colorbar(
        ax.imshow(values, origin="lower", **colors), ax=ax, label="value" if is_real else "norm"
    )
    ax.set(xlabel="$x$", ylabel="$y$", title=title)
    ax.locator_params(integer=True)
    return ax
