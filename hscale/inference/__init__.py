"""From a likelihood and a prior to a posterior: the mode, preconditioners, sampler and evidence.

Everything here works in u = c / sd, where the prior is standard normal and the log posterior has
the Hessian −H, with H = I + sd F sd.
"""
