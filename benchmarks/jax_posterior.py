"""A workload's log posterior in JAX, in double precision, for the peers."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def log_posterior(work):
    modes = work.shape[0]
    # A cosine transform by one real FFT. The grid comes out permuted, which a sum does not mind.
    twiddle = (
        2
        * modes
        * np.r_[1, np.full(modes - 1, 2**-0.5)]
        * np.exp(0.25j * np.pi * np.arange(modes) / modes)
    )

    def evaluate(u):
        theta = c = u.reshape(work.shape) * work.sd
        for _ in work.shape:
            theta = jnp.fft.irfft(theta.T * twiddle, 2 * modes)
        mass = jnp.exp(theta).mean()
        partition = (
            len(work.points) * jnp.log(mass) if work.exposure is None else work.exposure * mass
        )
        return (work.sums * c).sum() - partition - u @ u / 2

    return evaluate
