# The DomCLP paper's recipe on DomainNet, from ImageNet weights. Needs --source and a GPU
dataset: images
classes: [The_Eiffel_Tower, bee, bird, blueberry, broccoli, fish, flower, giraffe, grass, hamburger, hexagon, horse,
  sun, tiger, toaster, tornado, train, violin, watermelon, zigzag]
targets: [clipart+infograph+quickdraw, painting+real+sketch]
backbone: resnet18.tv_in1k
pretrained: true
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
domclp: {temperature: 0.07, clusters: [20, 40, 80], warmup: 0, cluster_steps: 1}
