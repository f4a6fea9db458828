"""Complex numbers that stand for C code. NumPy's arithmetic on arrays of them writes a kernel."""

from collections.abc import Iterable

Monomial = tuple[str, ...]  # a product of C variables of type real


class Symbol:
    """A polynomial in real variables, with complex coefficients."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, complex]) -> None:
        self.terms = terms

    @staticmethod
    def of(value: "Symbol | complex") -> "Symbol":
        return value if isinstance(value, Symbol) else Symbol({(): complex(value)} if value else {})

    @staticmethod
    def variables(real: str, imaginary: str) -> "Symbol":
        return Symbol({(real,): 1, (imaginary,): 1j})

    def __add__(self, other: "Symbol | complex") -> "Symbol":
        return _collected([*self.terms.items(), *Symbol.of(other).terms.items()])

    __radd__ = __add__

    def __sub__(self, other: "Symbol | complex") -> "Symbol":
        return self + other * -1

    def __mul__(self, other: "Symbol | complex") -> "Symbol":
        return _collected(
            (tuple(sorted(left + right)), a * b)
            for right, b in Symbol.of(other).terms.items()
            for left, a in self.terms.items()
        )

    __rmul__ = __mul__

    def conjugate(self) -> "Symbol":
        return Symbol({monomial: factor.conjugate() for monomial, factor in self.terms.items()})

    def parts(self) -> tuple[dict[Monomial, float], dict[Monomial, float]]:
        """The real and the imaginary part."""
        real = {monomial: factor.real for monomial, factor in self.terms.items() if factor.real}
        return real, {monomial: factor.imag for monomial, factor in self.terms.items() if factor.imag}


def _collected(terms: Iterable[tuple[Monomial, complex]]) -> Symbol:
    sums: dict[Monomial, complex] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, 0) + factor
    return Symbol({monomial: factor for monomial, factor in sums.items() if factor})


def c_expression(part: dict[Monomial, float]) -> str:
    """A chain of products, in an order that compiles to multiply-adds."""
    text = ""
    for monomial, factor in sorted(part.items(), key=lambda term: (len(term[0]), term[1] < 0)):
        factors = monomial if monomial and abs(factor) == 1 else (f"splat({float(abs(factor))!r})", *monomial)
        text += (" - " if factor < 0 else " + ") + " * ".join(factors)
    return text.removeprefix(" + ").strip() or "splat(0)"
