# All 60,000 digits rotated by 0, 30, 60 and 90 degrees, each held out in turn; views rotate by up to 45
dataset: rotated-mnist
digits: full
targets: ["0", "30", "60", "90"]
backbone: narrow_cnn
batch_size: 128
learning_rate: 0.01
steps: 1200
max_rotation: 45
