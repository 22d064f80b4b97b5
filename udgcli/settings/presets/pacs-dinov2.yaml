# PACS on frozen, pretrained DINOv2-small: bare (untrained), and under each method's small head. Needs --source
dataset: images
methods: [domclp, scl, simclr, untrained]
targets: [art_painting, cartoon, photo, sketch]
seeds: [0, 1, 2]
label_fractions: [0.01, 0.05, 0.1]
score_all_layers: false
backbone: facebook/dinov2-small
input_size: 224
freeze: true
steps: 400
learning_rate: 0.003
features: joined
probes: [cosine+spread, cosine, spread]
tau_s: 0.5
simclr: {temperature: 0.5}
domclp: {temperature: 0.5}
