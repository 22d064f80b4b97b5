dataset: images
source: source
image_size: 8
methods: [moco]
moco: {version: 1}
steps: 2
label_fractions: [1]
probes: [linear]
device: cpu
targets: [west]
