"""Random functions of one variable, for the prior over tables. Most t lie in [0, 1]."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..inputs import Array

Shape = Callable[[Generator, Array], Array]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def line(rng: Generator, t: Array) -> Array:
    return t


def bend(rng: Generator, t: Array) -> Array:
    """The curves of a textbook: a polynomial, a power, a decay, a saturation, an S or a kink."""
    t = t if rng.random() < 0.6 else 1 - t
    match rng.integers(7):
        case 0:
            return np.asarray(np.polyval(rng.standard_normal(rng.integers(3, 6)), 2 * t - 1))
        case 1:
            return np.maximum(t + log_uniform(rng, 1e-3, 0.5), 0) ** log_uniform(rng, 0.25, 4)
        case 2:
            return np.exp(-log_uniform(rng, 0.7, 15) * np.maximum(t, -0.2))
        case 3:
            return np.arcsinh(t * log_uniform(rng, 2, 100))
        case 4:
            return np.tanh((t - rng.uniform(0.1, 0.9)) * log_uniform(rng, 2, 30))
        case 5:
            return (t - rng.uniform(-0.5, 1.0)) ** 2
    corners = rng.uniform(0.1, 0.9, rng.choice([1, 1, 2, 4]))
    return np.abs(t[:, None] - corners) @ rng.standard_normal(len(corners)) + rng.normal(0, 0.7) * t


def process(rng: Generator, t: Array, shortest: float = 0.02) -> Array:
    """A Matérn process, whose frequencies are Student-t. Some change their pace along t."""
    if rng.random() < 0.35:
        pace, power = rng.uniform(1, 8), rng.uniform(0.3, 1)
        t = t + power * np.sin(pace * t + rng.uniform(0, 2 * np.pi)) / pace
    tails = rng.choice([1, 3, 5, 100], p=[0.12, 0.2, 0.2, 0.48])
    rates = rng.standard_t(tails, 48) / log_uniform(rng, shortest, 1.0)
    angles = (t[:, None] * rates + rng.uniform(0, 2 * np.pi, 48)).astype(np.float32)
    return np.cos(angles) @ rng.standard_normal(48)


def gentle(rng: Generator, t: Array) -> Array:
    return process(rng, t, shortest=0.15)


def peaks(rng: Generator, t: Array) -> Array:
    count = rng.choice([1, 1, 2, 3, 5, 10])
    widths = log_uniform(rng, 0.008, 0.15) * np.exp(rng.normal(0, 0.5, count))
    away = np.abs(t[:, None] - rng.uniform(0.05, 0.95, count)) / widths
    profile = np.exp(-(away**2) / 2) if rng.random() < 0.7 else (1 + away / 2) ** -3
    return profile @ rng.normal(rng.choice([0, 2]), 1, count)


def steps(rng: Generator, t: Array) -> Array:
    count = rng.choice([1, 1, 2, 3, 5, 8, 12])
    return (t[:, None] > rng.uniform(0.05, 0.95, count)) @ rng.standard_normal(count)


def season(rng: Generator, t: Array, most: float = 45) -> Array:
    """A wave with overtones, which may grow."""
    orders = np.arange(1, rng.choice([1, 1, 2, 3, 5]) + 1)
    angles = 2 * np.pi * log_uniform(rng, 1, most) * t[:, None] * orders
    sizes = rng.uniform(0.3, 1, len(orders)) / orders ** rng.uniform(1, 2.5)
    growth = rng.normal(0, 1) * (rng.random() < 0.3)
    waves = np.sin(angles + rng.uniform(0, 2 * np.pi, len(orders))) @ sizes
    return waves * np.exp(growth * t.clip(0, 1))


def chirp(rng: Generator, t: Array) -> Array:
    """A wave whose pace or size changes: a sweep, or ringing that starts and dies away."""
    t = (t if rng.random() < 0.5 else 1 - t).clip(0, 1)
    turns, phase = 2 * np.pi * log_uniform(rng, 1.5, 20), rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.35:
        since = np.maximum(t - rng.uniform(-0.1, 0.5), 0)
        return np.sin(turns * since) * np.exp(-log_uniform(rng, 2, 15) * since)
    offset = log_uniform(rng, 0.02, 0.5)
    clock = (t + offset) ** rng.choice([-1.0, -0.5, 0.3, 2.0, 3.0])
    ends = np.abs(clock[np.argmax(t[:64])] - clock[np.argmin(t[:64])]) + 1e-9
    return np.sin(turns * clock / ends + phase) * (t + 0.02) ** rng.uniform(-0.2, 0.8)
