"""The accuracy of a default signal fit's derivatives. Usage: python benchmarks/signals.py

Each ratio is a peer's mean squared error over hscale's. mgcv gets the better of two penalties, and
the Savitzky–Golay filter the window and degree that turn out best for each function.
"""

import numpy as np
from r_peers import ask
from scipy.signal import savgol_filter

import hscale as hs

FUNCTIONS = {
    "sine": lambda t: np.sin(4 * np.pi * t),
    "bump on a slope": lambda t: t + np.exp(-(((t - 0.5) / 0.08) ** 2)),
    "Runge": lambda t: 1 / (1 + 100 * (t - 0.5) ** 2),
    "damped wave": lambda t: np.exp(-3 * t) * np.cos(20 * t),
    "chirp": lambda t: np.sin(25 * t**2),
    "logistic step": lambda t: np.tanh(15 * (t - 0.4)),
    "quartic": lambda t: 30 * t**2 * (1 - t) * (t - 0.6),
    "logarithm": lambda t: np.log(t + 0.2),
}
N, NOISE, REPEATS = 500, 0.1, 5


def savitzky_golay(samples, truth, order):
    estimates = (
        savgol_filter(samples, window, degree, deriv=order, delta=1 / (N - 1))
        for degree in (2, 3, 4, 5)
        for window in np.unique(np.geomspace(9, N - 1, 30).astype(int) | 1)
    )
    return min(np.mean((estimate - truth) ** 2) for estimate in estimates)


def main():
    t, step, ratios = np.linspace(0, 1, N), 1e-4, {}
    print(f"{'':16}  mgcv f′  mgcv f″  S–G f′  S–G f″  coverage of f′")
    for seed, (name, f) in enumerate(FUNCTIONS.items()):
        truths = np.array([f(t + step) - f(t - step), f(t + step) - 2 * f(t) + f(t - step)])
        truths /= [[2 * step], [step**2]]
        samples = f(t) + NOISE * f(t).std() * np.random.default_rng(seed).normal(size=(REPEATS, N))
        signals = [hs.fit_signal(t, y, rng=0, progress=False).signal for y in samples]
        means = np.array([[s.derivative(order).mean(t) for order in (1, 2)] for s in signals])
        ours = ((means - truths) ** 2).mean(axis=(0, 2))
        answers = ask("signal", [np.r_[t, y] for y in samples], ("mgcv2", "mgcv3")).values()
        splines = [((np.reshape(a, means.shape) - truths) ** 2).mean(axis=(0, 2)) for a in answers]
        filters = [savitzky_golay(samples, truths[k], k + 1) for k in range(2)]
        spline = np.min(splines, axis=0) if splines else np.full(2, np.nan)
        ratios[name] = np.r_[spline / ours, filters / ours]
        lower, upper = np.transpose([s.derivative(1).band(t) for s in signals], (1, 0, 2))
        covered = np.mean((lower <= truths[0]) & (truths[0] <= upper))
        print(f"{name:16}", *(f"{r:7.2f}" for r in ratios[name]), f"{covered:9.2f}")
    overall = np.exp(np.log(list(ratios.values())).mean(axis=0))
    print(f"{'geometric mean':16}", *(f"{r:7.2f}" for r in overall))


if __name__ == "__main__":
    main()
