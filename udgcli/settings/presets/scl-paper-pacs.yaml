# The SCL paper's recipe on PACS at 96 pixels. Needs --source
dataset: images
targets: [art_painting, cartoon, photo, sketch]
image_size: 96
# The paper's network takes one channel, on PACS too.
channels: 1
methods: [scl, naive-scl, simclr, moco, sagnet, ssrl-md, ddm, untrained]
backbone: paper_cnn
augment: weak
flip: false
epochs: 20
optimizer: sgd
tau_s: 0.1
tau_d: 0.1
simclr: {temperature: 0.1}
label_fractions: [1]
