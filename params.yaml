# Every setting of udg. Change values here, or for one command with -S key=value.

# --- The ten that you are most likely to change
methods: [scl, domclp, simclr, untrained]  # Methods (see `udg list`) and variants. The grid has one run for each method, target and seed.
targets: [warped]               # Held-out domains. a+b holds two out together; none trains on every domain.
seeds: [0]                      # Use three or more to tell a gain from noise.
source: ""                      # Your data. With `digits: full`, a folder of idx files, or empty to download them.
dataset: mnist-c                # mnist-c, rotated-mnist, site-looks, images, table, graphs, series or texts.
backbone: auto                  # auto, a small network (edge_cnn, mlp, gin, ...), a timm name, or a Hugging Face id or folder.
augment: auto                   # The policy (see `udg list`) that makes views, the augmented copies of a sample. FILE.py:NAME is your own.
steps: 500                      # A run's length in batches.
batch_size: 256                 # Rows in a batch, over all processes; capped at the training rows.
label_fractions: [0.01, 0.05, 0.1, 1.0]  # Fractions of the sources' labels that a probe may use. The largest gives the headline score.

# --- Grid
variants: null                  # Named methods with their own network, training or probe settings: {strong: {method: scl, lambda2: 4}}.

# --- Data
digits: embedded                # embedded (5,000 digits, offline) or full (60,000).
angles: [0, 30, 60, 90]         # The clockwise rotation of each rotated-mnist domain, in degrees.
sites: 48                       # The number of sites in site-looks, besides the domain `new`.
look_strength: 1.0              # How far the sites of site-looks differ, from 0 (all are white on black) to 1.
image_size: auto                # The stored square's side, from 8. auto: the images' own, up to 64 (224 with pretrained weights).
channels: auto                  # 1 or 3. auto: 1 where every image is grey.
pixel_range: auto               # Black and white in images of over 8 bits: auto (one range that holds them all), each, or [low, high].
resize: squash                  # How an image becomes square: squash, crop (its centre) or pad (with black).
bands: []                       # The one or three bands to take from each image, counted from 1. Empty reads it as it is.
ignore_files: []                # Globs of image files to leave out, such as ['*_mask.png'].
task: classification            # classification, or regression where labels are numbers.
classes: []                     # Keep only these classes. Empty keeps all.
data_seed: 0                    # The seed of the splits and of the synthetic domains.
splits: true                    # Keep a tenth of each domain for validation, and a tenth for testing. false trains on every row.
skip_unreadable: false          # Skip and count broken images and graphs instead of stopping.
layout: auto                    # What the folder levels mean: auto, domain/class, class/domain, domain, class or flat.
split_lists: false              # Take the splits from list files beside the images: false, true, or a glob that picks the lists.
encoding: auto                  # Of text files and file names that are not Unicode. auto: cp1252, or cp437 for the names in a zip.

# --- Tables and manifests
domain_column: auto             # The site's column. auto looks for a usual name; empty means one domain.
label_column: auto              # The label's column. auto looks for a usual name; empty means no labels.
path_column: auto               # A manifest's column of image paths.
split_column: auto              # The column that says train, validation or test. Empty draws the splits.
group_column: ""                # Rows that share its value (a patient, say) stay on one side of each score. Empty looks for one; none does not.
feature_columns: []             # Names or globs. Empty takes every other column.
ignore_columns: []              # Names or globs of columns to leave out.
categorical_columns: []         # Names or globs of columns whose numbers are categories.
missing_values: null            # More spellings of a missing cell: `[-999]` for every column, or `{chol: [0]}` for one, or a folder's name.
keep_codes: []                  # Names or globs of columns in which a far value such as 9999 is real, and no code for a missing cell.
rename_values: null             # Other spellings of a column's values, such as `{pressure: {H: High, L: Low}}`.
smallest_category: 10           # A category of fewer rows or people is not stored, and counts as missing. Lower values can give people away.
decimal: auto                   # The decimal mark of numbers written as text: auto, point or comma.
sheet: ""                       # The workbook's sheet. Empty takes the only one that holds the data.

# --- Graphs
smiles_column: auto             # A table's column of molecules. auto looks at the columns' names, and then at their cells.
graph_domains: size             # The domains where the source names none: size (quartiles of node count), scaffold (Murcko's) or none.

# --- Time series
recording_column: auto          # A long table's column that names each row's recording. auto looks for a usual name; empty means none.
time_column: auto               # The column of numbers, dates or clock times. auto looks for a usual name; empty keeps the rows' order.
window: 0                       # Cut each recording into windows of this many time points. 0 keeps recordings whole.
hop: 0                          # The time points from one window's start to the next. 0 is the window's length.

# --- Texts
text_column: auto               # A table's column of texts. auto looks for prose, and beside other features for 12 words or a usual name.

# --- Network
pretrained: false               # false, true (the backbone's published weights) or a .safetensors file.
input_size: auto                # The side at which the network sees the stored images. auto: as stored, or a published model's own.
freeze: false                   # Train only a small network, on the backbone's cached features. `backbone: auto` is then DINOv2, or E5.
normalize: auto                 # How images are scaled: auto (the backbone's own way), image (each to mean 0, standard deviation 1) or none.
output_stride: auto             # How far a timm backbone shrinks the image. 16 keeps a ResNet's last stage at full resolution.
zero_init_last: true            # timm starts each ResNet block's last norm layer at zero. false starts it at one, as torchvision does.
test_crop: 1.0                  # Outside training, the network sees this central fraction of each side. 0.875 is 224 pixels of 256.

# --- Scaling of a table's columns
imputation: median              # What fills a missing number: the training rows' median or mean.
outliers: clip                  # clip cuts standard scores at 10. squash first draws in a column's tails, so that wild cells set no scale.
missing_indicators: false       # Add an input for each number that is ever missing, saying where. Gaps often mark the site, not the label.

# --- Training, shared by all methods
epochs: null                    # A run's length in passes over the training rows. It overrides `steps`, except udg's `-S steps`.
sites_per_batch: auto           # How many sites fill a batch, or all. auto: 2 for the methods that use domains, where there are over 10 sites.
optimizer: adamw                # adamw, adam, muon (AdamW outside the backbone's matrices) or sgd (momentum 0.9, 30 times the automatic rate).
learning_rate: auto             # The peak rate. auto: 3e-3 for the small networks, 1e-3 for others, 1e-4 for pretrained ones but ResNet-18.
learning_rate_warmup: 0.1       # Fraction of the run over which the rate rises. It then falls along a cosine.
learning_rate_hold: 0.0         # Fraction of the run for which the rate stays at its peak before it falls.
weight_decay: 0.0001            # Applied to weight matrices, not to biases or norm layers.
augment_exclude: []             # Operations to leave out of the policy, such as [solarize].
flip: auto                      # Mirror half of the views. auto: true for `dataset: images`. Turn it off for digits and text.
max_rotation: auto              # The views' largest rotation in degrees. auto: the policy's own.
randaugment_operations: 5       # How many operations the two RandAugment policies draw for a view.
local_crops: 0                  # Further views of 8 to 35% of an image at half the size, as positives of the two large ones.

# --- Domain discovery, for sources without domain labels
discover_domains: 0             # Cluster this many domains for the domain-aware methods. 0 uses the data's own.
discovery_features: style       # What is clustered: style (channel statistics of the early feature map) or backbone (its output, as in DDM).
discovery_warmup: 0.1           # Fraction of the run before the first clustering.
discovery_interval: 0.05        # Fraction of the run between clusterings.
discovery_margin: second        # The centre that a row's nearest one must clearly beat: second (nearest) or farthest.

# --- Machine
device: auto                    # auto (CUDA, then MPS, then the CPU), cpu, mps, cuda or cuda:N.
precision: auto                 # Of training. auto: half precision for image networks where the hardware has it.
compile: auto                   # true compiles the backbone, and graphs a whole step for CUDA to replay. auto: true on CUDA from 20,000 steps.
processes: 1                    # Above 1, training runs under torchrun, one process for each GPU.
checkpoint_seconds: 60.0        # The time between saves of the resume state.
keep_features: true             # false: `udg run` drops a run's features once scored. Reports lose two figures, and new probes extract again.
track_code: true                # Rerun a stage when udg's code for it changes. Turn it off to keep results across an upgrade.

# --- SCL (naive-scl reads tau_s alone)
lambda1: 1.0                    # Weight of the domain loss.
lambda2: 1.0                    # Weight of the HSIC term that separates the two heads.
tau_s: 0.2                      # Temperature of the semantic loss.
tau_d: 0.1                      # Temperature of the domain loss.
kernel: gaussian                # HSIC's kernel: gaussian, laplacian, linear, polynomial or sigmoid.

# --- Probe
labels_per_class: []            # Labels for each class and source, such as [1, 5], in place of the fractions.
folds: 3                        # How often the labelled subset is drawn at each fraction below 1. Each draw is a fold.
cv_folds: 5                     # Parts of the cross-validation that scores the target none when it has under 20 labelled test rows. 0 skips it.
probes: [linear, knn]           # The predictors that are fitted on the features, such as linear, knn, kernel, trees, boosting or finetune.
probe: auto                     # The probe of the headline score and of a bundle; never knn. auto: linear if it is listed, or else the first.
metric: auto                    # The score of the headline, the paired tests and `udg fit`'s choice. auto: accuracy, or mae for regression.
class_weight: none              # balanced makes every class count the same when a probe is fitted. kNN ignores it.
features: projection            # The layer of the headline score and of a bundle. joined is the network's inputs beside its embedding.
score_all_layers: true          # false scores the `features` layer alone, and skips the diagnostics.
leaf_rows: 10                   # The fewest rows that a leaf of a tree sums up. Fewer can tell who was in the training data.
knn_neighbours: 1               # k of the kNN probe.
knn_exact_rows: 10000           # kNN is exact up to this many labelled rows, and approximate above.
finetune_steps: 1000            # The finetune probe's length, capped at 100 passes over its labelled rows.
finetune_batch_size: 64         # Rows in one of its batches.
finetune_learning_rate: auto    # Its peak rate. auto: 3e-3 for the small networks, 1e-3 for others, 1e-4 or 1e-5 for pretrained ones.

# --- Other methods
domclp:
  temperature: 0.2              # Temperature of the contrastive loss.
  clusters: [10, 20, 40]        # Prototypes per domain, one clustering for each entry.
  warmup: 0.1                   # Fraction of the run before the prototype terms start.
  cluster_steps: 50             # Cluster every epoch, or every few epochs so that at least this many steps lie between.
  dcon_weight: 1.0              # Weight of domain-wise contrast.
  pcl_weight: 1.0               # Weight of prototypical contrast.
  pmix_weight: 1.0              # Weight of prototype mixup.
  pmix_form: l2                 # l2 (the paper) or cosine (the released code, which also keeps the larger fraction for the first image).
  mixup_alpha: 4.0              # The mixing fraction is drawn from Beta(alpha, alpha).
  keep_anchor: false            # Leave each view's similarity to itself in L_dcon's denominator, as the released code does.
simclr:
  temperature: 0.2              # Temperature of the contrastive loss.
  version: 1                    # 1 has a head of two layers, 2 a head of three.
moco:
  temperature: 0.2              # Temperature of the contrastive loss.
  momentum_span: 0.05           # Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps).
  head_norm: true               # BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses.
  version: 2                    # 1 has a linear head, 2 an MLP.
  queue: 4096                   # Keys in the queue, capped at half the training rows.
byol:
  momentum_span: 0.02           # Fraction of the run that the momentum encoder averages over at first. Its momentum then rises to 1.
  hidden: 512                   # The hidden width of the projector and predictor.
swav:
  temperature: 0.1              # Temperature of the predicted assignment.
  prototypes: 100               # Learned prototypes, capped at a quarter of the training rows.
  epsilon: 0.02                 # Sinkhorn's smoothing.
  freeze: 0.05                  # Fraction of the run for which the prototypes stay fixed.
  queue: 512                    # Past embeddings that join Sinkhorn, capped at half the training rows. 0 turns the queue off.
  queue_start: 0.3              # Fraction of the run before the queue starts to fill.
adco:
  temperature: 0.2              # Temperature of the contrastive loss.
  momentum_span: 0.05           # Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps).
  head_norm: true               # BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses.
  bank: 1024                    # Adversarial negatives in a bank, capped at half the rows that fill it.
  bank_temperature: 0.02        # The temperature at which a bank ascends the loss.
  bank_learning_rate: 3.0       # A bank's step size.
  symmetric: false              # Average the loss over both orders of the views.
darling:
  temperature: 0.2              # Temperature of the contrastive loss.
  momentum_span: 0.05           # Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps).
  head_norm: true               # BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses.
  bank: 1024                    # Adversarial negatives in a bank, capped at half the rows that fill it.
  bank_temperature: 0.02        # The temperature at which a bank ascends the loss.
  bank_learning_rate: 3.0       # A bank's step size.
  domain_weight: 1.0            # Weight of the domain predictor's loss.
brad:
  temperature: 0.2              # Temperature of the contrastive loss.
  momentum_span: 0.05           # Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps).
  head_norm: true               # BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses.
  bridge: learned               # learned (a mapper for each domain, taught by Canny) or canny (fixed edges).
  warmup: 0.3                   # Fraction of the run in which the teacher's edges are the bridge, while the mappers learn to draw them.
  mapper_width: 4               # Channels in a mapper's first stage. The paper's HED has 64.
  queue: 1024                   # Keys in each domain's queue, capped at twice the mean domain's rows.
  edge_weight: 1.0              # Weight of the mappers' distance from the Canny teacher.
  edge_error: squared           # squared or absolute.
  adversary_weight: 1.0         # Weight of the terms that hide the domain in the bridge.
dn2a:
  temperature: 0.3              # Temperature of the contrastive loss.
  support: 2048                 # Past embeddings searched for cross-domain neighbours, capped at the training rows.
  neighbours: 1                 # k in both consistency checks.
  neighbour_weight: 1.0         # Weight of the neighbour term.
  warmup: 0.1                   # Fraction of the run before the neighbour term starts.
  cross_domain_negatives: true  # Keep other domains' views among SimCLR's negatives.
simclr-bss:
  temperature: 0.2              # Temperature of the contrastive loss.
  min_ratio: 0.02               # The smallest side of the swapped frequency window, as a fraction of the image's.
  max_ratio: 1.0                # The largest side of the swapped frequency window.
swav-bss:
  temperature: 0.1              # Temperature of the predicted assignment.
  prototypes: 100               # Learned prototypes, capped at a quarter of the training rows.
  epsilon: 0.02                 # Sinkhorn's smoothing.
  freeze: 0.05                  # Fraction of the run for which the prototypes stay fixed.
  min_ratio: 0.02               # The smallest side of the swapped frequency window, as a fraction of the image's.
  max_ratio: 0.1                # The largest side of the swapped frequency window.
sagnet:
  temperature: 0.2              # Temperature of the contrastive loss.
  adversary_weight: 0.1         # Weight of the term that makes the style branch useless.
  adversary_clip: 0.1           # The largest norm of that term's gradient.
ssrl-md:
  temperature: 0.3              # Temperature of the contrastive loss.
  pretext: simclr               # simclr, or rotation (images only).
  domain_weight: 0.1            # Weight of the domain adversary.
  information_weight: 0.1       # Weight of the within-domain mutual information term.
ddm:
  temperature: 0.2              # Temperature of the contrastive loss.
  prefix: 24                    # The number of leading features that carry the domain.
  prefix_temperature: 0.5       # Temperature of the prefix's loss.
  prefix_weight: 0.5            # Weight of the prefix's loss.
  invariance_weight: 0.5        # Weight of the Wasserstein term.
  gradient_penalty: 10.0        # Weight of the critic's gradient penalty.
  critic_learning_rate: 0.005   # The step size of the critic's Adam.
