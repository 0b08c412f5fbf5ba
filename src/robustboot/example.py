"""`python -m robustboot.example`: least squares beside MM on the Belgian phone calls."""

import robustboot as rb


def main() -> None:
    data = rb.datasets.phones()
    year, calls = data.X, data.y
    print("Millions of international calls from Belgium, 1950 to 1973. For some years, minutes were recorded instead.")
    for fit in (rb.m_regression(year, calls, loss="squared"), rb.mm_regression(year, calls)):
        lower, upper = fit.bootstrap(rng=0).conf_int()[1]
        name = "least squares" if fit.loss.name == "squared" else "MM"
        print(f"  {name:>13}: {fit.params[1]:.2f} million more a year (95% interval {lower:.2f} to {upper:.2f})")
    print("MM gave no weight to", ", ".join(f"19{value:.0f}" for value in year[fit.weights == 0, 0]))


if __name__ == "__main__":
    main()
