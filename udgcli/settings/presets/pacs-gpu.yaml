# PACS from random weights on a GPU: ResNet-18 at 64 pixels with Muon and small crops. Not yet run. Needs --source
dataset: images
methods: [scl, domclp, simclr, untrained]
targets: [art_painting, cartoon, photo, sketch]
image_size: 64
backbone: resnet18
output_stride: 16
normalize: image
augment: randaugment-domclp
randaugment_operations: 2
local_crops: 4
optimizer: muon
learning_rate: 0.002
epochs: 100
batch_size: 256
features: backbone
domclp: {clusters: [7, 14, 28]}
