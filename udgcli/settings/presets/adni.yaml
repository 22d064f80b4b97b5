# The SCL paper's table experiment, for your own export of ADNI cortical thickness with a site column. Needs --source
dataset: table
methods: [scl, naive-scl, simclr, untrained, raw]
backbone: mlp
augment: table
steps: 300
tau_s: 0.1
tau_d: 0.1
imputation: median
outliers: clip
probes: [linear, knn]
