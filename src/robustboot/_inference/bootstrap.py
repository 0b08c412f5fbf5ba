class Bootstrap: pass
def bootstrap(fits, n_resamples=9999, *, method=None, rng=None, workers=1, correct_scale=True, **k):
    from .replicates import replicate
    from .plans import make_plan
    from .._input.options import draw_seed
    seed=draw_seed(rng)
    b=Bootstrap()
    b.plan=make_plan(fits[0]._engine,seed,fits[0]._rows)
    b.replicates,b.statuses=replicate(fits,b.plan,method or 'frb',seed,n_resamples,workers=workers)
    return b
