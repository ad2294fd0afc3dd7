"""The optimiser Adam (Kingma and Ba, 2015), with weight decay and a rate that falls to 0."""

import numpy as np

WARM_UP_STEPS = 50


class Adam:
    """Changes the arrays of `weights` in place. `decay` is for each unit of the rate."""

    def __init__(self, weights, n_steps, rate, decay):
        self._weights, self._n_steps, self._rate, self._decay = weights, n_steps, rate, decay
        self._moments = [(np.zeros_like(one), np.zeros_like(one)) for one in weights]
        self._n_done = 0

    def step(self, gradients):
        self._n_done += 1
        step = self._n_done
        rate = self._rate * min(step / WARM_UP_STEPS, 1) * (1 - step / self._n_steps)
        together = zip(self._weights, gradients, self._moments, strict=True)
        for weight, gradient, (first, second) in together:
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            change = first / (np.sqrt(second / (1 - 0.99**step)) + 1e-6)
            if weight.ndim > 1:  # a vector of offsets does not decay
                change += self._decay * weight
            weight -= rate * change
