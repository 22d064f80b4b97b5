# PACS on a CPU: a small network from random weights, on grey images of 48 pixels. Needs --source
dataset: images
methods: [scl, domclp, simclr, untrained]
targets: [art_painting, cartoon, photo, sketch]
image_size: 48
channels: 1
backbone: edge_cnn
batch_size: 128
optimizer: muon
learning_rate: 0.005
steps: 2500
tau_s: 0.1
simclr: {temperature: 0.1}
domclp: {temperature: 0.1, clusters: [7, 14, 28]}
