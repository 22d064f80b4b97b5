# PACS from ImageNet's ResNet-18 at 64 pixels, frozen (untrained) and trained further. Needs --source
dataset: images
methods: [domclp, untrained]
targets: [art_painting, cartoon, photo, sketch]
image_size: 64
backbone: resnet18.a1_in1k
pretrained: true
batch_size: 64
learning_rate: 0.001
steps: 200
features: backbone
domclp: {clusters: [7, 14, 28]}
