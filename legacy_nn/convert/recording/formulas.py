"""Writes the numbers that differ between runs on several sizes as formulas of those sizes."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ..errors import Unconvertible
from ..source.copying import literal
from .spelling import ATOM, POWER, PRODUCT, SIGN, SUM, Code
from .statements import Line

# A number's value in each run.
Series = tuple[float, ...]
Sizes = tuple[tuple[str, Series], ...]
_Term = tuple[float, str]

_MOST_SIZES = 7
_DIVISORS = (2, 3, 4, 5, 6, 7, 8, 16, 32)


def general_lines(runs: list[list[Line]], sizes: list[dict[str, int]]) -> list[str]:
    """The lines that all `runs` are cases of. They have the same text, and `sizes` has those of each one's input."""
    given = tuple((name, tuple(each[name] for each in sizes)) for name in sizes[0])
    return [text for lines in zip(*runs, strict=True) for text in _general_line(lines, given).split("\n")]


def _general_line(lines: tuple[Line, ...], given: Sizes) -> str:
    known = {series: name for name, series in given}
    for code in reversed(lines[0].sizes):
        series = tuple(line.sizes.get(code, 0) for line in lines)
        if len(set(series)) > 1 and len(known) < _MOST_SIZES:
            known.setdefault(series, code)
    nearby = tuple((code, series) for series, code in known.items())

    def formula(series: Series) -> Code:
        found = _formula(series, given, False) or _formula(series, nearby, False) or _formula(series, given, True)
        if found is None:
            raise Unconvertible(f"at {lines[0].place} it uses a number that no formula of the input's sizes gives")
        return found

    def general(numbers: tuple[dict[str, float], ...]) -> Code:
        parts = {counter: formula(tuple(number[counter] for number in numbers)) for counter in numbers[0]}
        start, terms = parts.pop(""), []
        for counter, step in reversed(parts.items()):
            factor = {"1": "", "-1": "-"}.get(step.text, f"{step.within(PRODUCT)} * ")
            terms += [factor + counter] * (step.text != "0")
        if not terms:
            return start
        terms += [start.text] * (start.text != "0")
        return Code(" + ".join(terms), ATOM if terms[0].isidentifier() and len(terms) == 1 else SUM)

    numbers = map(general, zip(*(line.numbers for line in lines), strict=True))
    text = re.sub("\0(\\d)", lambda gap: next(numbers).within(int(gap[1])), lines[0].text)
    return re.sub(r"(?<=[\[ ])0:", ":", text).replace(" + -", " - ") if '"' not in text else text


@lru_cache(maxsize=4096)
def _formula(series: Series, sizes: Sizes, is_elaborate: bool) -> Code | None:
    if all(value == series[0] or value != value for value in series):
        return Code(literal(series[0]), SIGN if series[0] < 0 else ATOM)
    values = np.array(series, dtype=float)
    if not np.isfinite(values).all():
        return None
    products = list(_products(sizes))
    if not (values == values.round()).all():
        return next(_real_formulas(values, products), None)
    if is_elaborate:
        return next(_elaborate_formulas(values, products), None)
    for text, product in products:
        if terms := _whole_terms(values, [(text, product)]):
            return _sum(terms)
    return None


def _products(sizes: Sizes) -> Iterator[tuple[str, np.ndarray]]:
    for degree in range(1, 5):
        for factors in itertools.combinations_with_replacement(sizes, degree):
            if max(Counter(name for name, _ in factors).values()) <= 2:
                yield " * ".join(name for name, _ in factors), np.prod([series for _, series in factors], 0, float)


def _solved(values: np.ndarray, columns: list[np.ndarray]) -> np.ndarray | None:
    """The factors of `columns` and a constant that give `values`, if there are any."""
    matrix = np.stack([*columns, np.ones(len(values))], 1)
    factors = np.linalg.lstsq(matrix, values, rcond=None)[0]
    return factors if np.allclose(matrix @ factors, values, rtol=1e-10, atol=0.1**10 * abs(values).max()) else None


def _whole_terms(values: np.ndarray, products: list[tuple[str, np.ndarray]]) -> list[_Term] | None:
    factors = _solved(values, [product for _, product in products])
    if factors is None or not np.allclose(factors, factors.round(), rtol=0, atol=1e-6):
        return None
    return list(zip(map(round, factors), [*(text for text, _ in products), ""], strict=True))


def _elaborate_formulas(values: np.ndarray, products: list[tuple[str, np.ndarray]]) -> Iterator[Code]:
    for text, product in products:
        if (factors := _solved(values, [product])) is not None:
            divisor = Fraction(factors[0]).limit_denominator(4096).denominator
            if terms := _whole_terms(values * divisor, [(text, product)]):
                yield Code(f"{_sum(terms).within(PRODUCT)} // {divisor}", PRODUCT)
    for (text, product), divisor in itertools.product(products[:_MOST_SIZES], _DIVISORS):
        rests = values * divisor - product
        if rests.max() - rests.min() < divisor:
            # Any shift in a range gives these values. The roundest is the likeliest.
            shift = min(range(int(rests.max()), int(rests.min()) + divisor), key=lambda shift: abs(shift))
            yield Code(f"{_sum([(1, text), (shift, '')]).within(PRODUCT)} // {divisor}", PRODUCT)
    for count in (2, 3):
        for chosen in itertools.combinations(products[: 60 // count], count):
            if len(values) > count + 2 and (terms := _whole_terms(values, list(chosen))):
                yield _sum(terms)


def _real_formulas(values: np.ndarray, products: list[tuple[str, np.ndarray]]) -> Iterator[Code]:
    for text, product in products:
        base = text if text.isidentifier() else f"({text})"
        powers = {1: text, -1: f"1 / {base}", 0.5: f"{base} ** 0.5", -0.5: f"{base} ** -0.5"}
        shifted = [(f"1 / ({text} - 1)", 1 / (product - 1))] if product.min() > 1 else []
        for code, column in [*((code, product**power) for power, code in powers.items()), *shifted]:
            if (factors := _solved(values, [column])) is not None:
                factor, constant = (float(f"{number:.12g}") for number in factors)
                is_nothing = math.isclose(constant, 0, abs_tol=1e-9 * abs(values).max())
                total = _sum([(factor, code), (0 if is_nothing else constant, "")])
                yield total._replace(text=total.text.replace(" * 1 / ", " / "))


def _sum(terms: list[_Term]) -> Code:
    texts = [
        {1: "", -1: "-"}.get(factor, f"{factor!r} * ") + text if text else repr(factor)  # type: ignore[call-overload]
        for factor, text in terms
        if factor
    ]
    text = " + ".join(sorted(texts, key=lambda text: text[0] == "-"))
    is_power = text.count(" ") == 2 and " ** " in text and text[0] != "-"
    binding = SUM if len(texts) > 1 else POWER if is_power else PRODUCT if " " in text or text[0] == "-" else ATOM
    return Code(text, binding)
