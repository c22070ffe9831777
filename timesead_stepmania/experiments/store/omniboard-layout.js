// Runs in Omniboard's page, which keeps the order of its columns in the browser alone.
// When it first stores one, this puts each run's name and scores in front, and from then on leaves it to the user.
const WIDTHS = {
  _id: 60,
  experiment_name: 380,
  average_precision: 130,
  best_chance: 110,
  within_song_auc: 120,
  adjusted_f1: 110,
  status: 120,
  dataset: 160,
};
const store = Storage.prototype.setItem;
let isReloading = false;

Storage.prototype.setItem = function setItem(key, text) {
  if (isReloading) return;
  store.call(this, key, text);
  if (!key.endsWith("|RunsTable|1") || this.getItem("stepmania-layout")) return;
  const state = JSON.parse(text);
  if (!state.columnOrder?.includes("best_chance")) return;
  state.columnOrder = [...new Set([...Object.keys(WIDTHS), ...state.columnOrder])];
  Object.assign(state.columnWidths, WIDTHS);
  store.call(this, key, JSON.stringify(state));
  store.call(this, "stepmania-layout", "1");
  isReloading = true;
  location.reload();
};
