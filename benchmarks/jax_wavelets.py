"""The posterior of a density or an intensity under a series prior on periodic wavelets, in JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jax_nuts import Nuts, Run, timed

import hscale as hs

DENSE = 64  # coefficients, up to which one matrix is quicker than a cascade


def upsample(x, template, by_product):
    """Σ_j x_j · (the template, shifted cyclically by j steps), from its few nonzero blocks."""
    blocks = template.reshape(len(x), -1)
    shifts = np.flatnonzero(np.abs(blocks).max(axis=1) > 1e-11)
    rolled = [jnp.roll(x, shift) for shift in shifts]
    if by_product:
        return (jnp.stack(rolled, axis=1) @ blocks[shifts]).ravel()
    return sum(r[:, None] * blocks[shift] for r, shift in zip(rolled, shifts, strict=True)).ravel()


def transforms(scale):
    """Three ways to θ at twice as many even nodes as there are wavelets."""
    size, nodes = scale.size, 2 * scale.size
    design = scale.synthesis(np.arange(nodes) / nodes) @ np.eye(size)
    levels = [m for m in 2 ** np.arange(20) if DENSE <= m < size]

    def samples(m):  # from m coefficients to the weights of that level's scaling functions
        return hs.kernels.inverse_wavelet_transform(np.eye(m), d=1, periodic=True).T

    first, last = samples(DENSE), design @ samples(size)[0]
    stages = [(m, samples(2 * m)[:, :m] @ samples(m)[0], samples(2 * m)[:, m]) for m in levels]

    def cascade(c, by_product):
        x = first @ c[:DENSE]
        for m, low, high in stages:
            x = upsample(x, low, by_product) + upsample(c[m : 2 * m], high, by_product)
        return upsample(x, last, by_product)

    def fourier(c):
        parts = [(first @ c[:DENSE], design[:, :DENSE] @ first[0])]
        parts += [(c[m : 2 * m], design[:, m]) for m in levels]
        spectra = (
            jnp.tile(jnp.fft.fft(x), nodes // len(x))[: size + 1] * np.fft.rfft(template)
            for x, template in parts
        )
        return jnp.fft.irfft(sum(spectra))

    ways = [partial(cascade, by_product=True), partial(cascade, by_product=False), fourier]
    c = np.random.default_rng(0).normal(size=size)
    for way in ways:
        np.testing.assert_allclose(way(c), design @ c, atol=1e-7)
    return ways


class Posterior:
    def __init__(self, model, prior, statistic):
        self.density, self.statistic = model.normalised, statistic
        self.weights = prior.weights * np.r_[not self.density, np.ones(model.scale.size - 1)]
        self.laplace = prior.law.dist.name == "laplace"
        self.synthesize = min(transforms(model.scale), key=self._gradient_seconds)

    def _gradient_seconds(self, synthesize):
        slope = jax.grad(lambda c: jnp.exp(synthesize(c)).sum())
        loop = partial(jax.lax.fori_loop, 0, 2000, lambda _, c: 1e-6 * slope(c))
        return timed(loop, self.weights)[1]

    def log_likelihood(self, g):
        c = self.weights * g
        mass = jnp.exp(self.synthesize(c)).mean()
        return self.statistic.sums @ c - self.statistic.n * (
            jnp.log(mass) if self.density else mass
        )

    def colour(self, u):
        """From standard normals to the law."""
        tail = ndtr(-jnp.abs(u))
        return jnp.sign(u) * (-jnp.log(2 * tail) if self.laplace else 1 / jnp.tan(np.pi * tail))

    def nuts(self, whitened, warmup, draws, seed):
        def log_density(x):
            if whitened:
                return self.log_likelihood(self.colour(x)) - x @ x / 2
            return self.log_likelihood(x) - (jnp.abs(x) if self.laplace else jnp.log1p(x * x)).sum()

        run = Nuts(log_density, len(self.weights)).run(warmup, draws, seed)
        return run._replace(
            draws=self.weights * np.asarray(self.colour(run.draws) if whitened else run.draws)
        )

    def pcn(self, warmup, draws, seed, thin=40):
        """Chen, Dunlop, Papaspiliopoulos and Stuart's, tuned to accept a quarter of its moves."""

        def step(state, key, gain=0.0):
            (u, value, log_step), (noise, coin) = state, jax.random.split(key)
            angle = jnp.minimum(jnp.exp(log_step), np.pi / 2)
            moved = jnp.cos(angle) * u + jnp.sin(angle) * jax.random.normal(noise, u.shape)
            new = self.log_likelihood(self.colour(moved))
            accepted = jnp.log(jax.random.uniform(coin)) < new - value
            u, value = jnp.where(accepted, moved, u), jnp.where(accepted, new, value)
            return (u, value, log_step + gain * (accepted - 0.25)), None

        def warm_up(key):
            start = jnp.zeros(len(self.weights)), -jnp.inf, -3.0
            return jax.lax.scan(partial(step, gain=0.02), start, jax.random.split(key, warmup))[0]

        def draw(state, key):
            state = jax.lax.scan(step, state, jax.random.split(key, thin))[0]
            return state, self.weights * self.colour(state[0])

        first, second = jax.random.split(jax.random.PRNGKey(seed))
        state, warmup_seconds = timed(warm_up, first)
        (_, c), seconds = timed(partial(jax.lax.scan, draw), state, jax.random.split(second, draws))
        return Run(np.asarray(c), None, warmup, draws * thin, warmup_seconds, seconds)
