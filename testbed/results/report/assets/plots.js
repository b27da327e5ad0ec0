// What every page shares: unpacking, plots on one time axis, and exports.

const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#6b6b6b"];
const MARGIN = { l: 96, r: 16, t: 10, b: 44, autoexpand: false };
const LEGEND_ROW = 20;
const byId = (id) => document.getElementById(id);
const colourAt = (place) => COLOURS[place % COLOURS.length];
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const total = (values) => values.reduce((a, b) => a + b, 0);
const shown = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 100 ? 1 : 0 });
// plotly reads some tags in names, and %{...} in what it shows under the pointer.
const plain = (name) => String(name).replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

// The library is loaded by the first plot, so that the rest of the page need not wait for it.
let library;
const loadLibrary = async () =>
  document.head.append(Object.assign(document.createElement("script"), { textContent: await unpack("library") }));

async function start(main) {
  try {
    await main(JSON.parse(await unpack("data")));
    document.body.dataset.state = "ready";
  } catch (error) {
    const textContent = `The plots could not be drawn: ${error}. They need a browser from 2023 or later.`;
    document.querySelector("header").after(Object.assign(document.createElement("p"), { className: "problem", textContent }));
    document.body.dataset.state = "failed";
    throw error;
  }
}

// A plot is { traces, y, x, remark }. Without traces, only its remark shows.
async function draw(id, { traces, y, x = {}, remark = "" }) {
  await (library ??= loadLibrary());
  const figure = byId(id), canvas = figure.querySelector(".canvas");
  figure.querySelector(".remark").textContent = remark;
  figure.classList.toggle("empty", !traces.length);
  if (!traces.length) return Plotly.purge(canvas);
  await new Promise((resume) => setTimeout(resume)); // so that the page responds between plots
  const names = traces.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => trace.name.length);
  const across = Math.max(1, Math.floor((canvas.clientWidth - MARGIN.l - MARGIN.r) / (50 + 6.5 * largest(names))));
  const axis = (own) => ({ gridcolor: "#eceff3", zeroline: false, linecolor: "#b9c1cb", ...own, title: { text: own.title, standoff: 8 } });
  await Plotly.react(canvas, traces, {
    margin: { ...MARGIN, t: MARGIN.t + LEGEND_ROW * Math.ceil(names.length / across) },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" },
    xaxis: axis({ exponentformat: "none", separatethousands: true, ...x }),
    yaxis: axis({ rangemode: "tozero", fixedrange: true, exponentformat: "none", ...y }),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 200, tracegroupgap: 0 },
    showlegend: names.length > 0,
    hovermode: "closest",
  }, { displayModeBar: false, responsive: true, doubleClick: "autosize", showTips: false });
  offerExports(figure, (format) => {
    const title = { text: plain(figure.querySelector("h3").textContent), x: 0.01, y: 0.97 };
    const layout = { ...canvas.layout, title, margin: { ...canvas.layout.margin, t: canvas.layout.margin.t + 36 } };
    const size = { width: 900, height: 420, scale: format === "png" ? 2 : 1 };
    return Plotly.downloadImage({ data: canvas.data, layout }, { format, filename: id, ...size });
  });
}

function offerExports(figure, save) {
  for (const button of figure.querySelectorAll(".exports button")) button.onclick = () => save(button.dataset.format);
}

// Plots that zoom together, and share a cursor.
class TimePlots {
  constructor(end, { onZoom = () => {}, onClick = () => {} } = {}) {
    Object.assign(this, { end, onZoom, onClick, range: [0, end], ids: new Set(), time: null });
    addEventListener("resize", () => this.point(this.time));
  }

  canvases() {
    return [...this.ids].map((id) => byId(id).querySelector(".canvas")).filter((canvas) => canvas.data);
  }

  async draw(id, plot) {
    this.ids.add(id);
    await draw(id, { ...plot, x: { title: "time (µs)", range: [...this.range] } });
    const canvas = byId(id).querySelector(".canvas");
    if (!plot.traces.length) return;
    canvas.removeAllListeners("plotly_relayout");
    canvas.removeAllListeners("plotly_click");
    canvas.on("plotly_click", ({ points }) => this.onClick(points[0].x));
    canvas.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) this.zoom(0, this.end);
      else if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) this.zoom(...canvas.layout.xaxis.range);
    });
    this.point(this.time);
  }

  async zoom(from, to) {
    this.range = from < this.end && to > 0 ? [Math.max(0, from), Math.min(this.end, to)] : [0, this.end];
    await Promise.all(this.canvases().map((canvas) => Plotly.relayout(canvas, { "xaxis.range": [...this.range] })));
    this.onZoom();
  }

  // The cursor lies over the plots, since drawing them again for each step would be slow.
  point(time) {
    this.time = time;
    const share = (time - this.range[0]) / (this.range[1] - this.range[0]);
    for (const canvas of this.canvases()) {
      const cursor = canvas.nextElementSibling, { l, r, t, b } = canvas.layout.margin;
      cursor.hidden = time === null || share < 0 || share > 1;
      Object.assign(cursor.style, { left: `calc(${l}px + (100% - ${l + r}px) * ${share})`, top: `${t}px`, bottom: `${b}px` });
    }
  }
}

function line(name, colour, x, y, style = {}, more = {}) {
  const hovertemplate = "%{y:,.4~r} at %{x:,.1f} µs<extra>%{fullData.name}</extra>";
  return { name: plain(name), x, y, mode: "lines", line: { color: colour, width: 1.6, ...style }, hovertemplate, ...more };
}

// A value for each frame, held from its start to its end.
function steps(name, colour, edges, values, style = {}, more = {}) {
  return line(name, colour, edges, [...values, values.at(-1)], { shape: "hv", ...style }, more);
}

function frameAt(edges, time) {
  let low = 0, high = edges.length - 2;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Each frame's mean over a window around it. A frame holds only a few packets, so its own rate jumps about.
function smoothed(edges, rates, window) {
  const sums = [0];
  rates.forEach((rate, frame) => sums.push(sums[frame] + rate * (edges[frame + 1] - edges[frame])));
  const sumAt = (time) => {
    const frame = frameAt(edges, time);
    return sums[frame] + rates[frame] * (time - edges[frame]);
  };
  return rates.map((rate, frame) => {
    const middle = (edges[frame] + edges[frame + 1]) / 2;
    const from = Math.max(edges[0], middle - window / 2), to = Math.min(edges.at(-1), middle + window / 2);
    return window > edges[frame + 1] - edges[frame] ? (sumAt(to) - sumAt(from)) / (to - from) : rate;
  });
}

const WINDOWS = [1, 3, 10, 30]; // in frames

// The shortest window that makes a curve readable: its rises and falls add up to at most 20 times its peak.
function smoothingWindow(edges, rates, frame) {
  const isSmooth = (curve) => total(curve.slice(1).map((rate, at) => Math.abs(rate - curve[at]))) <= 20 * largest(curve);
  return frame * (WINDOWS.slice(1).find((frames) => isSmooth(smoothed(edges, rates, frames * frame))) ?? WINDOWS.at(-1));
}

function runningTotal(name, colour, edges, counts) {
  let sum = 0;
  return line(name, colour, edges, [0, ...counts.map((count) => (sum += count))], { shape: "hv" });
}

// Each of `runs` is { name, completions }. Flows that did not finish keep a curve below 100 %.
function completionsPlot(runs) {
  const all = runs.flatMap((run) => run.completions.times);
  const traces = runs.map(({ name, completions: { times, names, of } }, place) => ({
    ...line(name, colourAt(place), [times[0], ...times], [0, ...times.map((_, done) => (100 * (done + 1)) / of)], { shape: "hv" }),
    mode: times.length <= 40 ? "lines+markers" : "lines",
    marker: { size: [0, ...times.map(() => 6)], opacity: 1 },
    text: ["", ...names.map(plain)],
    hovertemplate: "%{text} %{x:,.1f} µs<extra></extra>",
    showlegend: runs.length > 1,
  }));
  const unfinished = total(runs.map((run) => run.completions.of)) - all.length;
  const spread = all.length && largest(all) > 30 * Math.min(...all);
  return {
    traces: all.length ? traces : [],
    x: { title: "completion time (µs)", ...(spread ? { type: "log" } : { rangemode: "tozero" }) },
    y: { title: "% of flows", range: [0, 104] },
    remark: unfinished ? `${unfinished} did not finish.` : all.length ? "" : "There were no flows.",
  };
}
