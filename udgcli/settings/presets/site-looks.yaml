# 5,000 digits from 48 sites with looks of their own, scored at 50 new sites: where the papers' methods win. Offline
dataset: site-looks
targets: [new]
image_size: 16
backbone: narrow_cnn
augment: weak
batch_size: 64
steps: 300
# Chosen on the sources' validation split. At the paper's 1, the HSIC term is too faint to act.
lambda2: 100
