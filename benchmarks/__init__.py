"""Measurements. Run each from the checkout as `python -m benchmarks.NAME`; small results go to results/."""
