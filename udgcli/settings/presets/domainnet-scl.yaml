# The SCL paper on DomainNet: 345 classes, each of six domains held out. Needs --source
dataset: images
methods: [scl, naive-scl, untrained]
targets: [clipart, infograph, painting, quickdraw, real, sketch]
image_size: 96
backbone: paper_cnn
augment: weak
flip: false
epochs: 10
optimizer: sgd
tau_s: 0.1
tau_d: 0.1
simclr: {temperature: 0.1}
label_fractions: [1]
