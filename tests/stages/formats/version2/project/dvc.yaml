# `configure` splits params.yaml into one file for each stage and method, with a hash of the code and of the source.
# A stage depends on its own file alone, so a change reruns only what it touches.
stages:
  configure:
    cmd: udg configure --out out --data data/prepared
    always_changed: true
    params:
      - params.yaml:
    outs: [out/config]
  prepare-data:
    cmd: udg prepare-data --out out --data data/prepared
    deps: [out/config/data.json]
    outs: [data/prepared]
  pretrain:
    matrix: &grid
      method: ${methods}
      target: ${targets}
      seed: ${seeds}
    cmd: udg pretrain --method ${item.method} --target ${item.target} --seed ${item.seed} --out out --data data/prepared
    deps: [data/prepared/training.json, "out/config/pretrain-${item.method}.json"]
    outs: ["out/pretrain/${key}"]
  extract:
    matrix: *grid
    cmd: udg extract --method ${item.method} --target ${item.target} --seed ${item.seed} --out out --data data/prepared
    deps: [data/prepared/samples.npy, "out/config/extract-${item.method}.json", "out/pretrain/${key}"]
    outs: ["out/extract/${key}"]
  probe:
    matrix: *grid
    cmd: udg probe --method ${item.method} --target ${item.target} --seed ${item.seed} --out out --data data/prepared
    deps: [data/prepared, "out/config/probe-${item.method}.json", "out/extract/${key}"]
    outs: ["out/probe/${key}"]
  report:
    cmd: udg report --out out --data data/prepared
    deps: [data/prepared, out/config/report.json, out/pretrain, out/extract, out/probe]
    metrics: [out/report/metrics.json]
    outs:
      - out/report/index.html
      - out/report/results.csv
      - out/report/comparisons.csv
      - out/report/curves.csv
      - out/report/curves.vega.json
      - out/report/summary.md
      - out/report/summary.json
      - out/report/table.tex
      - out/report/tables
      - out/report/figures
plots:
  - out/report/curves.csv:
      x: step
      y: loss
      title: Training loss
      template: out/report/curves.vega.json
