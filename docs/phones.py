"""Draws the README's picture: python docs/phones.py"""

from pathlib import Path

import matplotlib.pyplot as plt

import robustboot as rb

data = rb.datasets.phones()
year = 1900 + data.X
figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
fits = {"least squares": rb.m_regression(year, data.y, loss="squared"), "MM": rb.mm_regression(year, data.y)}
for (name, fit), colour in zip(fits.items(), ("C1", "C0"), strict=True):
    line, lower, upper = fit.bootstrap(rng=0).predict(year).T
    ax.plot(year, line, colour, label=f"{name}, with its 95% bootstrap band")
    ax.fill_between(year[:, 0], lower, upper, color=colour, alpha=0.2, linewidth=0)
ax.scatter(year, data.y, s=16, color="black", zorder=3)
ax.set(xlabel="year", ylabel="calls from Belgium, millions")
ax.legend(frameon=False)
figure.savefig(Path(__file__).parent / "images" / "phones.png", dpi=100, metadata={"Software": None})
