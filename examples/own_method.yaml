methods: [simclr, aligned, speckled, untrained]
variants:
  aligned: {method: "examples/own_method.py:Aligned", options: {pull_weight: 0.5}}
  speckled: {method: simclr, augment: "examples/own_method.py:speckle"}
backbone: narrow_cnn
batch_size: 128
