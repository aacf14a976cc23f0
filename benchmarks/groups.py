"""Fits with `by`. Usage: python benchmarks/groups.py [speed]

By default: how often identical groups are called different, what ten small similar groups gain from
each other, and how well bands cover. With "speed": the time as the number of groups grows.
"""

import numpy as np
from common import ARGUMENTS, QUICK, seconds
from scipy import stats

import hscale as hs

LAWS = {
    "normal": stats.norm(),
    "gamma": stats.gamma(3),
    "Student's t": stats.t(5),
    "beta": stats.beta(2, 4),
    "Gumbel": stats.gumbel_r(),
    "two modes": stats.dgamma(4),
}


def density(law, shifts, n, rng):
    """Each kind gives: the points, the true functions, and fits of all the groups or of one."""
    x = np.linspace(*law.ppf([0.02, 0.98]), 60)
    rows = [law.rvs(n, rng) + law.std() * shift for shift in shifts]
    truths = [law.pdf(x - law.std() * shift) for shift in shifts]
    return x, truths, rows, lambda rows, **by: hs.fit_density(rows, rng=0, **by), "density"


def intensity(law, shifts, n, rng):
    x, truths, rows, *_ = density(law, shifts, n, rng)
    rows = [law.rvs(rng.poisson(n), rng) + law.std() * shift for shift in shifts]
    rows = [own[(x[0] < own) & (own < x[-1])] for own in rows]

    def fit(rows, **by):
        return hs.fit_intensity(rows, x[[0, -1]], rng=0, **by)

    return x, n * np.array(truths), rows, fit, "intensity"


def signal(law, shifts, n, rng):
    x, truths, *_ = density(law, shifts, n, rng)
    rows = []
    for shift in shifts:
        t = np.r_[x[[0, -1]], rng.uniform(x[0], x[-1], n - 2)]
        noise = 0.25 * truths[0].max() * rng.standard_normal(n)
        rows.append(np.column_stack([t, law.pdf(t - law.std() * shift) + noise]))
    return x, truths, rows, lambda rows, **by: hs.fit_signal(*rows.T, rng=0, **by), "signal"


def together(rows, fit):
    return fit(np.concatenate(rows), by=np.repeat(np.arange(len(rows)), list(map(len, rows))))


def main(kind, repeats):
    alarms, gains, covered, compared = [], [], [], []
    for k, law in enumerate(LAWS.values()):
        rng, errors = np.random.default_rng(k), []
        for repeat in range(4 * repeats):
            x, _, rows, fit, name = kind(law, [0, 0], (60, 300, 1500)[repeat % 3], rng)
            a, b = (getattr(own, name) for own in together(rows, fit).values())
            lower, upper = (a - b + 1 if kind is signal else a / b).band(x, simultaneous=True)
            alarms.append(((lower > 1) | (upper < 1)).any())
        for _ in range(repeats):
            x, truths, rows, fit, name = kind(law, rng.normal(0, 0.1, 10), 30, rng)
            joint = [getattr(own, name) for own in together(rows, fit).values()]
            alone = [getattr(fit(own), name) for own in rows]
            errors.append(
                [np.square([f.mean(x) for f in some] - np.array(truths)) for some in (alone, joint)]
            )
            lower, upper = np.transpose([f.band(x) for f in joint], (1, 0, 2))
            covered.append(np.mean((lower <= truths) & (truths <= upper)))
            x, truths, rows, fit, name = kind(law, [0, 0.3], 400, rng)
            a, b = (getattr(own, name) for own in together(rows, fit).values())
            lower, upper = (a - b).band(x)
            compared.append(
                np.mean((lower <= truths[0] - truths[1]) & (truths[0] - truths[1] <= upper))
            )
        gains.append(np.divide(*np.mean(errors, axis=(0, 2, 3))))
        if QUICK:
            break
    print(
        f"{name}: false alarms in {sum(alarms)} of {len(alarms)}; ten groups of 30 have "
        f"{stats.gmean(gains):.2f} times less error (least {min(gains):.2f}) and cover "
        f"{np.mean(covered):.3f}; a real difference is covered at {np.mean(compared):.3f}",
        flush=True,
    )


def speed(kind):
    times = []
    for count in (4, 8, 16, 32, 64, 128):
        rng = np.random.default_rng(count)
        _, _, rows, fit, name = kind(LAWS["gamma"], rng.normal(0, 0.2, count), 100, rng)
        times.append(seconds(lambda rows=rows, fit=fit: together(rows, fit), 2) / count)
    print(
        f"{name}: time for each of 4, 8, … 128 groups, over that of 4:",
        np.round(np.divide(times, times[0]), 2),
    )


if __name__ == "__main__":
    for each in (density, intensity, signal):
        speed(each) if "speed" in ARGUMENTS else main(each, 1 if QUICK else 10)
