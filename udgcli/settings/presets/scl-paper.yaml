# The SCL paper's recipe on MNIST-C: its CNN, weak views, SGD, temperatures of 0.1 and its baselines
dataset: mnist-c
digits: full
targets: [original, solarized, posterized, warped]
methods: [scl, naive-scl, simclr, moco, sagnet, ssrl-md, ddm, untrained]
backbone: paper_cnn
augment: weak
steps: 200
batch_size: 64
optimizer: sgd
learning_rate: 0.03
tau_s: 0.1
tau_d: 0.1
simclr: {temperature: 0.1}
label_fractions: [1]
