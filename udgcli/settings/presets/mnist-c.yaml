# All 60,000 digits in four styles, each held out in turn. Downloads MNIST unless --source holds its idx files
dataset: mnist-c
digits: full
targets: [original, solarized, posterized, warped]
steps: 2400
