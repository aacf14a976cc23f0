"""Generate hscale/scales/wavelet_tables.json. Usage: python tools/wavelet_tables.py

The construction is that of Cohen, Daubechies and Vial (1993), on the least asymmetric filters.
It loses about 20 digits at 10 moments, so it runs in mpmath and is rounded at the end.
"""

import json
from itertools import pairwise
from math import comb
from pathlib import Path

import mpmath as mp

TABLES = Path(__file__).parents[1] / "hscale/scales/wavelet_tables.json"
DIGITS = 90
# For each root of Daubechies' polynomial, whether its zero is inside the unit circle or outside.
ZEROS = {2: "i", 3: "i", 4: "io", 5: "oi", 6: "oio", 7: "oii", 8: "ioio", 9: "iooi", 10: "oioio"}


def interior_filter(n):
    """The taps h_k for k = 1 - n, ..., n."""
    polynomial = [comb(n - 1 + k, k) for k in range(n)]
    roots = mp.polyroots(polynomial, maxsteps=500, extraprec=8 * DIGITS, asc=True)
    zeros = [mp.mpf(-1)] * n
    for y, side in zip(sorted((y for y in roots if y.imag >= 0), key=mp.re), ZEROS[n], strict=True):
        z = 1 - 2 * y + mp.sqrt((1 - 2 * y) ** 2 - 1)
        if (abs(z) < 1) != (side == "i"):
            z = 1 / z
        zeros += [z, mp.conj(z)] if y.imag else [z]
    taps = [mp.mpf(1)]
    for z in zeros:
        taps = [a - z * b for a, b in zip([*taps, 0], [0, *taps], strict=True)]
    return [mp.re(tap / sum(taps)) * mp.sqrt(2) for tap in taps]


def high_pass(taps):
    return [(-1) ** (k % 2) * tap for k, tap in enumerate(reversed(taps), 1 - len(taps) // 2)]


def lattice(phases):
    """The tangents t and the two gains of P(z) = Σ phases[d] z^d, for 2 by 2 phases, written as

    diag(gains) G(t_n) S … S G(t_1), with G(t) = [[1, t], [-t, 1]] and S = [[0, z], [1, 0]].
    """
    t = phases[0][0, 1] / phases[0][0, 0]
    phases = [phase * mp.matrix([[1, t], [-t, 1]]) ** -1 for phase in phases]
    if len(phases) == 1:
        return [t, phases[0][0, 0], phases[0][1, 1]]
    rest = [mp.matrix([[b[0, 1], a[0, 0]], [b[1, 1], a[1, 0]]]) for a, b in pairwise(phases)]
    return [t, *lattice(rest)]


def lattices(taps):
    """For the transform, from pairs of samples to a low and a high coefficient, and back."""
    high = high_pass(taps)
    phases = [mp.matrix([taps[s : s + 2], high[s : s + 2]]) for s in range(0, len(taps), 2)]
    return mp.matrix([lattice(phases[::-1]), lattice([phase.T for phase in phases])])


def translates(taps, shifts):
    """The matrix of taps_{j - 2 m}, for m in `shifts` and the 3 n - 1 samples j at an edge."""
    n = len(taps) // 2
    by_index = dict(enumerate(taps, 1 - n))
    return mp.matrix([[by_index.get(j - 2 * m, 0) for j in range(3 * n - 1)] for m in shifts])


def left_edge(taps):
    """Low-pass rows, high-pass rows, and the edge functions as sums of translates of phi."""
    n = len(taps) // 2
    shifts = range(1 - n, n)
    staggered = mp.matrix([[comb(n - 1 - m, n - 1 - k) for m in shifts] for k in range(n)])
    refined = staggered * translates(taps, shifts)
    onto_edge, onto_interior = refined[:, :n] * staggered[:, n - 1 :] ** -1, refined[:, n:]

    # The Gram matrix solves G = A G A' + B B'. Each round doubles the terms of its series.
    gram, power = onto_interior * onto_interior.T, onto_edge
    for _ in range(12):
        gram, power = gram + power * gram * power.T, power * power
    factor = mp.cholesky(gram)
    low = mp.matrix(n, 3 * n - 1)
    low[:, :n], low[:, n:] = factor**-1 * onto_edge * factor, factor**-1 * onto_interior

    wavelet, projector = high_pass(taps), mp.eye(3 * n - 1)
    for rows in (low, translates(taps, range(n, 2 * n)), translates(wavelet, range(n, 2 * n))):
        projector -= rows.T * rows
    high = mp.matrix(n, 3 * n - 1)
    for k in reversed(range(n)):
        last = n + 2 * k
        high[k, :] = projector[last, :] / mp.sqrt(projector[last, last])
        projector -= high[k, :].T * high[k, :]
    return low, high, factor**-1 * staggered


def power_moments(taps, low, count):
    """Integrals of x^q, for q below `count`, against the n edge functions and then phi(x - m)."""
    n = len(taps) // 2
    centred = [mp.mpf(1)]
    for q in range(1, count):
        terms = (
            comb(q, i) * centred[i] * tap * k ** (q - i)
            for i in range(q)
            for k, tap in enumerate(taps, 1 - n)
        )
        centred.append(mp.fsum(terms) / (mp.sqrt(2) * (2**q - 1)))
    moments = mp.matrix(max(count, 3 * n - 1), count)
    for q in range(count):
        for m in range(n, moments.rows):
            moments[m, q] = mp.fsum(comb(q, i) * centred[i] * m ** (q - i) for i in range(q + 1))
        system = 2**q * mp.sqrt(2) * mp.eye(n) - low[:, :n]
        moments[:n, q] = mp.lu_solve(system, low[:, n:] * moments[n : 3 * n - 1, q])
    return moments


def legendre_rotation(taps, left, right):
    """The coarse scaling functions' coefficients of orthonormalised Legendre polynomials."""
    n = len(taps) // 2
    size = 1 << (2 * n - 1).bit_length()
    legendre = mp.matrix(size, size)
    for degree in range(size):
        for q in range(degree + 1):
            coefficient = (-1) ** (degree + q) * comb(degree, q) * comb(degree + q, q)
            legendre[q, degree] = mp.mpf(coefficient) / size**q
    products = (power_moments(taps, left, size) * legendre)[:size, :]
    mirrored = power_moments(taps[::-1], right, size) * legendre
    for k in range(n):
        for degree in range(size):
            products[size - 1 - k, degree] = (-1) ** degree * mirrored[k, degree]
    rotation, triangle = mp.qr(products)
    return rotation * mp.diag([mp.sign(triangle[k, k]) for k in range(size)])


def rounded(matrix):
    return [[float(mp.chop(entry, 1e-40)) for entry in row] for row in matrix.tolist()]


@mp.workdps(DIGITS)
def tables(n):
    """The tables for n vanishing moments. Both edges are counted from the edge inwards."""
    taps = interior_filter(n)
    edges = [left_edge(taps), left_edge(taps[::-1])]
    return {
        "interior": [float(tap) for tap in taps],
        "lattices": rounded(lattices(taps)),
        "edges": [[rounded(low), rounded(high)] for low, high, _ in edges],
        "extension": [rounded(extension) for _, _, extension in edges],
        "rotation": rounded(legendre_rotation(taps, edges[0][0], edges[1][0])),
    }


if __name__ == "__main__":
    lines = [f'"{n}": {json.dumps(tables(n))}' for n in ZEROS]
    TABLES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
