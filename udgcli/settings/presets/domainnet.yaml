# DomainNet with DomCLP's 20 classes, three domains to the other three and back, on a small network. Needs --source
dataset: images
methods: [scl, domclp, simclr, untrained]
classes: [The_Eiffel_Tower, bee, bird, blueberry, broccoli, fish, flower, giraffe, grass, hamburger, hexagon, horse,
  sun, tiger, toaster, tornado, train, violin, watermelon, zigzag]
targets: [clipart+infograph+quickdraw, painting+real+sketch]
image_size: 48
backbone: strided_cnn4
steps: 2000
domclp: {clusters: [20, 40, 80]}
