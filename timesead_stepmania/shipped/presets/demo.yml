# A budget that lets `demo` finish in about a minute.
train_windows: 300
epochs: 2
mc_samples: 2
score_every: 4
