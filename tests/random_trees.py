"""Random trees over the columns x0, x1, ..., for tests and benchmarks."""

import random
from collections.abc import Sequence

# Each set's binary and unary operators.
OPERATOR_SETS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "poly": (["add", "sub", "mul"], []),
    "arith": (["add", "sub", "mul", "div"], []),
    "mixed": (["add", "sub", "mul", "div"], ["sin", "cos", "exp", "logabs"]),
}


def random_trees(
    count: int,
    binary: Sequence[str],
    unary: Sequence[str] = (),
    *,
    sizes: Sequence[int] = range(11, 90, 2),
    columns: int = 10,
    constant_share: float = 0.25,
    seed: int = 0,
) -> list[str]:
    """Gives trees in call syntax. `constant_share` of the leaves are constants, and each size is as likely."""
    chance = random.Random(seed)

    def grow(size: int) -> str:
        words = []
        agenda: list[int | str] = [size]  # Subtrees still to grow, by size, and the text between them.
        while agenda:
            item = agenda.pop()
            if isinstance(item, str):
                words.append(item)
            elif item == 1:
                is_constant = chance.random() < constant_share
                words.append(f"{chance.uniform(-5, 5):.3f}" if is_constant else f"x{chance.randrange(columns)}")
            elif unary and (item == 2 or chance.random() < 0.15):
                agenda += [")", item - 1, chance.choice(unary) + "("]
            else:
                # With no unary operator, a subtree's size is odd.
                first = chance.choice(range(1, item - 1, 1 if unary else 2))
                agenda += [")", item - 1 - first, ", ", first, chance.choice(binary) + "("]
        return "".join(words)

    return [grow(chance.choice(sizes)) for _ in range(count)]
