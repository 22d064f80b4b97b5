dataset: table
source: source.csv
methods: [raw]
targets: [west]
label_fractions: [1]
device: cpu
track_code: false
