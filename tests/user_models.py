"""Models as a user would write them for fit_equations."""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

import robustboot as rb


class PoissonMixture(rb.Equations):
    blocks = (rb.Block("proportion", 2, "softmax"), rb.Block("rate", 2, "log"))

    def log_joint(self, params, y):
        rate, y = params["rate"], y[:, None]
        return np.log(params["proportion"]) + y * np.log(rate) - rate - gammaln(y + 1)

    def statistics(self, params, y):
        membership = softmax(self.log_joint(params, y), axis=1)
        return {"size": membership, "events": membership * y[:, None]}

    def update(self, params, sums):
        return {"proportion": sums["size"] / sums["size"].sum(), "rate": sums["events"] / sums["size"]}

    def objective(self, params, y):
        return -logsumexp(self.log_joint(params, y), axis=1)

    def starts(self, y, rng):
        return [{"proportion": [0.5, 0.5], "rate": rng.uniform(1, 10, 2)} for _ in range(2)]

    def align(self, params):
        order = np.argsort(params["rate"])
        return {name: values[order] for name, values in params.items()}


class StudentLocation(rb.Equations):
    """With four degrees of freedom, one start and no objective."""

    blocks = (rb.Block("location"), rb.Block("scale", link="log"))

    def statistics(self, params, x):
        r = x - params["location"]
        w = 5 / (4 + (r / params["scale"]) ** 2)
        return {"n": np.ones_like(x), "w": w, "wr": w * r, "wrr": w * r * r}

    def update(self, params, sums):
        step = sums["wr"] / sums["w"]
        return {"location": params["location"] + step, "scale": np.sqrt((sums["wrr"] - step * sums["wr"]) / sums["n"])}

    def starts(self, x, rng):
        return [{"location": np.median(x), "scale": np.std(x)}]

    def kept(self, params, x):
        return np.abs(x - params["location"]) < 4 * params["scale"]


def two_rates(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.choice([2, 11], n, p=[0.6, 0.4])).astype(float)
