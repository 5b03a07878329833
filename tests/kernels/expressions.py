"""Random kernel expressions."""

from fastsvm import Kernel

SMOOTH = ("linear", "poly", "rbf", "sigmoid")
ALL = (*SMOOTH, "laplacian")


def random_kernel(rng, terms, names=ALL):
    if terms == 1:
        gamma, coef0 = rng.uniform(0.05, 0.4), rng.uniform(-0.5, 1)
        kernel = Kernel(rng.choice(names), gamma, int(rng.integers(5)), coef0)
    else:
        split = int(rng.integers(1, terms))
        left, right = random_kernel(rng, split, names), random_kernel(rng, terms - split, names)
        kernel = left + right if rng.random() < 0.5 else left * right
    return rng.uniform(0.1, 2) * kernel if rng.random() < 0.3 else kernel
