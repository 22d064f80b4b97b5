dataset: table
source: source.csv
methods: [raw]
label_fractions: [1]
probes: [linear]
device: cpu
targets: [west]
