# The DomCLP paper's recipe on PACS: ResNet-18 at 224 pixels for 1,000 epochs. Needs --source and a GPU
dataset: images
targets: [art_painting, cartoon, photo, sketch]
backbone: resnet18
zero_init_last: false
methods: [domclp, simclr, untrained]
# As in the released code: no normalisation, and test images are cut to 224 pixels from 256.
image_size: 256
input_size: 224
test_crop: 0.875
normalize: none
augment: randaugment-domclp
epochs: 1000
batch_size: 256
optimizer: adam
learning_rate: 3.0e-4
learning_rate_warmup: 0
learning_rate_hold: 0.1
weight_decay: 1.0e-4
label_fractions: [0.01, 0.05, 0.1]
simclr: {temperature: 0.07}
domclp: {temperature: 0.07, clusters: [7, 14, 28], warmup: 0, cluster_steps: 1}
