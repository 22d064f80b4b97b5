"""One line on each policy, kept apart from the policies so that `udg list` need not import torch."""

POLICY_SUMMARIES = {
    "general": "Geometry, tone, colour, uneven light, noise, blur, erasing, inversion, solarization (small images)",
    "photo": "The general operations with deeper crops, and edge maps (images above 40 pixels)",
    "photo-mild": "The same with shallower crops and smaller rotations (edge_cnn)",
    "weak": "The SCL paper's: a slight shift and rotation, mild noise and blur",
    "randaugment": "Crop, colour jitter and 5 of torchvision's RandAugment operations at magnitude 9",
    "randaugment-domclp": "The same with the far harsher RandAugment of DomCLP's code",
    "mild": "A shallow crop, a slight rotation, brightness and contrast (fine-tuning on images)",
    "table": "30% of the cells come from the same column of another row (tables)",
    "table-drift": "The same, and the whole row moves along another row's distance from the mean (tables)",
    "table-noise": "Gaussian noise on every scaled cell (tables)",
    "neighbours": "The sample and one of the ten nearest of its domain, each with dropout (tables, frozen features)",
    "graph": "One of dropped nodes, dropped edges, masked nodes and a subgraph, each of 20% (graphs)",
    "graph-mild": "The same, each of 10% (graphs)",
    "none": "Both views are the sample itself",
}
