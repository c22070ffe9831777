# A budget at which all the methods fit into an afternoon: `benchmark with zoo methods=all`.
# Slower methods get fewer than the usual 10,000 training windows, so that none trains for more than a few minutes.
# Two have smaller batches, to save memory.
labels: curated
score_every: 32
method_params:
  beatgan: {train_windows: 2500}
  madgan: {train_windows: 2500}
  tadgan: {train_windows: 2500}
  sis_vae: {train_windows: 2500}
  thoc: {train_windows: 2500, training: {trainer: {args: {init_centers_batches: 3}}}}
  gdn: {train_windows: 2500, training: {batch_size: 32}}
  autoformer: {train_windows: 2500}
  fedformer: {train_windows: 2500}
  tcn_ae: {train_windows: 2500}
  usad: {train_windows: 2500}
  gmmhmm: {train_windows: 750}
  omni_anomaly: {train_windows: 750}
  etsformer: {train_windows: 750}
  genad: {train_windows: 750}
  stgat_mad: {train_windows: 750}
  mtad_gat: {train_windows: 750}
  ncad: {train_windows: 750}
  anomtransf: {train_windows: 750}
  timesnet: {train_windows: 400}
  mscred: {train_windows: 100}
