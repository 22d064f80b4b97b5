"""One line on each policy, kept apart from the policies so that `udg list` need not import torch."""

POLICY_SUMMARIES = {
    "general": "Geometry, tone, colour, uneven light, noise, blur, erasing, inversion, solarization (small images)",
    "photo": "The general operations with deeper crops, and edge maps (images above 40 pixels)",
    "photo-mild": "The same with shallower crops and smaller turns (edge_cnn)",
    "weak": "The SCL paper's: a slight shift and rotation, mild noise and blur",
    "randaugment": "DomCLP's: crop, colour jitter and 5 RandAugment operations at magnitude 9",
    "table": "30% of the cells come from the same column of another row (tables)",
    "table-drift": "The same, and the whole row moves along another row's distance from the mean (tables)",
    "table-noise": "Gaussian noise on every scaled cell (tables)",
    "neighbours": "One of the ten nearest samples of the same domain, with dropout (tables, frozen features)",
    "none": "Both views are the sample itself",
}
