// Sorts, filters and saves the page's tables, and draws its songs with Plotly.
const all = (root, selector) => [...root.querySelectorAll(selector)];
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const checkedIn = (root) => all(root, "[type=checkbox]:checked").map((box) => Number(box.value));
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
// Plotly reads tags in its labels.
const literal = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const RED = "#d62728";

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function sortBy(heading) {
  const isText = heading.classList.contains("text");
  const isRising = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = isRising ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => ({ row, text: row.cells[heading.cellIndex].textContent }));
  const order = (a, b) => (!isText && parseFloat(a) - parseFloat(b)) || a.localeCompare(b, "en", { numeric: true });
  rows.sort((a, b) => !a.text - !b.text || (isRising ? 1 : -1) * order(a.text, b.text));
  body.replaceChildren(...rows.map(({ row }) => row));
}

function setUpTable(block, files) {
  const rows = all(block, "tbody tr");
  for (const heading of all(block, "th")) heading.onclick = () => sortBy(heading);
  for (const box of all(block, "[type=checkbox]")) {
    const parts = `tr > :nth-child(${Number(box.value) + 1}), [data-column="${box.value}"]`;
    box.onchange = () => {
      for (const part of all(block, parts)) part.hidden = !box.checked;
    };
  }
  for (const search of all(block, "[type=search]")) {
    search.oninput = () => {
      const words = folded(search.value).split(/\s+/);
      for (const row of rows) row.hidden = !words.every((word) => folded(row.cells[0].textContent).includes(word));
    };
  }
  for (const select of all(block, "select")) {
    select.onchange = () => {
      const names = all(block, "select").flatMap((one) => one.value || []);
      for (const row of rows)
        row.hidden = !names.every((name) => [0, 1].some((at) => row.cells[at].textContent === name));
      const [found, another] = rows.filter((row) => !row.hidden);
      const facts = found && !another ? all(block, "th").map((th) => [th, found.cells[th.cellIndex]]) : [];
      const lines = facts.map((parts) => parts.map((part) => part.textContent).join(": "));
      block.querySelector("[role=status]").textContent = lines.join("\n");
    };
  }
  for (const button of all(block, "[data-save]")) {
    button.onclick = () => {
      const shown = [0, ...checkedIn(block)];
      const lines = files[button.dataset.save].map(
        ([before, cells, between, after]) =>
          `${before}${cells.filter((_, at) => shown.includes(at)).join(between)}${after}\n`,
      );
      save(`${block.id}.${button.dataset.save}`, lines.join(""));
    };
  }
}

// Each panel has a title, a trace, and settings for its y axis.
function panelsOf(song, methods, chosen) {
  const across = { x0: song.spacing / 2, dx: song.spacing };
  const panels = chosen.map((index) => {
    const [low, high, levels] = song.scores[index];
    const y = Float64Array.from(bytesOf(levels), (level) => low + ((high - low) * level) / 255);
    const { name, threshold } = methods[index];
    const ends = [Math.min(low, threshold ?? low), Math.max(high, threshold ?? high)];
    const margin = (ends[1] - ends[0]) / 20 || 1;
    const trace = { ...across, y, hovertemplate: "%{y:.3g}<extra></extra>" };
    return { title: name, trace, threshold, axis: { range: [ends[0] - margin, ends[1] + margin] } };
  });
  if (!song.picture) return panels;
  const [starts, bpms] = song.tempo;
  const tempo = { x: [...starts, Math.max(song.end, starts.at(-1))], y: [...bpms, bpms.at(-1)], hoverinfo: "y" };
  // Plotly reports clicks on traces only, so an unseen one lies over the picture.
  const unseen = {
    ...across,
    y: new Float32Array(song.end / song.spacing + 1).fill(0.5),
    opacity: 0,
    hoverinfo: "none",
  };
  return [
    { title: "mel spectrogram", trace: unseen, axis: { range: [0, 1], visible: false } },
    { title: "charted tempo (BPM)", trace: { ...tempo, line: { shape: "hv", color: "black", width: 1.5 } } },
    ...panels,
  ];
}

function layoutOf(song, panels, unit) {
  const xaxis = {
    range: [0, song.end],
    title: { text: unit },
    anchor: "free",
    position: 0,
    showgrid: false,
    zeroline: false,
  };
  const layout = {
    xaxis,
    height: 60 + 130 * panels.length,
    margin: { l: 44, r: 8, t: 24, b: 40 },
    annotations: [],
    shapes: [],
  };
  panels.forEach(({ title, threshold, axis }, place) => {
    const [y, top] = [`y${place ? place + 1 : ""}`, 1 - (place + 0.1) / panels.length];
    const domain = [Math.max(top - 0.8 / panels.length, 0), top];
    layout[y.replace("y", "yaxis")] = { domain, fixedrange: true, zeroline: false, nticks: 4, ...axis };
    const corner = { xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom" };
    layout.annotations.push({ ...corner, text: literal(title), showarrow: false });
    const band = song.picture && !place ? { y0: 0.93, opacity: 1 } : { y0: 0, opacity: 0.16 };
    const spans = song.labels.map(([from, to]) => `M${from},${band.y0}H${to}V1H${from}Z`).join("");
    layout.shapes.push({
      type: "path",
      path: spans,
      yref: `${y} domain`,
      fillcolor: RED,
      opacity: band.opacity,
      line: { width: 0 },
    });
    if (typeof threshold === "number") {
      const line = { dash: "dash", width: 1, color: "black" };
      layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, yref: y, y0: threshold, y1: threshold, line });
    }
  });
  const frame = { xref: "x", yref: "y", x: 0, y: 1, sizex: song.end, sizey: 1, sizing: "stretch", layer: "below" };
  const images = song.picture ? [{ ...frame, source: song.picture }] : [];
  return {
    ...layout,
    images,
    showlegend: false,
    hovermode: "x",
    hoverdistance: -1,
    uirevision: song.name,
    font: { size: 11 },
  };
}

function setUpViewer(viewer, board) {
  const [chart, audio, status] = [".chart", "audio", "[role=status]"].map((one) => viewer.querySelector(one));
  const table = viewer.previousElementSibling;
  let song;
  let stop = Infinity;

  function play(from, to = Infinity) {
    if (audio.hidden) return;
    [audio.currentTime, stop] = [Math.max(from, 0), to];
    audio.play().catch(() => {}); // a failure is told by onerror
  }

  function draw() {
    const panels = panelsOf(song, board.methods, checkedIn(viewer));
    const line = { width: 1, color: "#0550ae" };
    const traces = panels.map(({ trace }, place) => ({
      mode: "lines",
      line,
      yaxis: `y${place ? place + 1 : ""}`,
      ...trace,
    }));
    const config = {
      responsive: true,
      displaylogo: false,
      doubleClick: "reset",
      modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
    };
    return Plotly.react(chart, traces, layoutOf(song, panels, board.unit), config);
  }

  function show(index) {
    song = board.songs[index];
    viewer.querySelector("h4").textContent = song.title ? `${song.title} (${song.name})` : song.name;
    for (const one of all(table, "[data-song]"))
      one.closest("tr").className = one.dataset.song === `${index}` ? "chosen" : "";
    audio.pause();
    audio.hidden = !song.audio;
    if (song.audio) audio.src = song.audio;
    status.textContent = song.audio
      ? "Click the chart to listen from there."
      : "There is no file to play for this one.";
    const buttons = (song.audio ? song.labels.slice(0, 40) : []).map(([from, to]) =>
      Object.assign(document.createElement("button"), {
        textContent: `▶ ${from.toFixed(1)} to ${to.toFixed(1)} s`,
        onclick: () => play(from - 3, to + 2),
      }),
    );
    viewer.querySelector(".passages").replaceChildren(...buttons);
    return draw();
  }

  audio.ontimeupdate = () => {
    if (audio.currentTime < stop) return;
    stop = Infinity;
    audio.pause();
  };
  audio.onerror = () => {
    audio.hidden = true;
    viewer.querySelector(".passages").replaceChildren();
    status.textContent =
      "This song cannot be played: its file or this page has moved, or the browser lacks its format.";
  };
  for (const box of all(viewer, "[type=checkbox]")) box.onchange = draw;
  for (const button of all(table, "[data-song]")) {
    button.onclick = () => show(button.dataset.song).then(() => viewer.scrollIntoView({ block: "nearest" }));
  }
  viewer.querySelector("[data-save]").onclick = () =>
    Plotly.downloadImage(chart, { format: "svg", filename: song.name.split("/").at(-1), width: 700, height: null });
  show(board.first).then(() => chart.on("plotly_click", ({ points, xvals }) => play(xvals?.[0] ?? points[0].x)));
}

async function start() {
  const packed = new Blob([bytesOf(document.getElementById("data").textContent)]);
  const data = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const figure of all(document, "figure"))
    figure.querySelector("a:not([href])").href = figure.querySelector("img").src;
  for (const block of all(document, ".table")) setUpTable(block, data.tables[block.id]);
  for (const viewer of all(document, ".viewer")) setUpViewer(viewer, data.boards[viewer.dataset.board]);
  document.body.dataset.ready = "yes";
}

start();
