# 5,000 digits from 48 sites with looks of their own, scored at 50 new sites: where the papers' methods win. Offline
dataset: site-looks
targets: [new]
backbone: narrow_cnn
augment: weak
batch_size: 96
steps: 400
