# Molecules, TUDataset graphs or square matrices, beside the untrained network and the raw control. Needs --source
dataset: graphs
methods: [scl, domclp, untrained, raw]
seeds: [0, 1, 2]
label_fractions: [1]
probes: [linear]
optimizer: muon
learning_rate: 0.01
steps: 200
batch_size: 128
