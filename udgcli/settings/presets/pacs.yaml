# PACS on a CPU: a small network from random weights at 48 pixels. Needs --source
dataset: images
targets: [art_painting, cartoon, photo, sketch]
image_size: 48
backbone: strided_cnn4
steps: 2000
domclp: {clusters: [7, 14, 28]}
