# All 60,000 digits in four styles, each held out in turn. Downloads MNIST unless --source holds its idx files
dataset: mnist-c
digits: full
targets: [original, solarized, posterized, warped]
backbone: narrow_cnn
batch_size: 128
learning_rate: 0.01
steps: 2000
