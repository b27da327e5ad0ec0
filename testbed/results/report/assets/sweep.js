// One key runs across, another gives the lines, and each of the rest is held at one value.

async function main({ keys, plots, points }) {
  if (!keys.length) keys = [{ name: "", labels: ["all seeds"], amounts: null }];
  const across = Math.max(0, keys.findIndex((key) => key.amounts && key.labels.length > 1));
  const view = { across, lines: keys.findIndex((_, place) => place !== across), held: keys.map(() => 0) };
  async function show() {
    offerChoices(keys, view, show);
    for (let plot = 0; plot < plots; plot++) await draw(`measure-${plot}`, sweepPlot(keys, points, view, plot));
  }
  await show();
}

function offerChoices(keys, view, show) {
  function picker(title, options, chosen, choose) {
    const select = document.createElement("select"), label = document.createElement("label");
    select.append(...options.map(([text, value]) => new Option(text, value, false, value === chosen)));
    select.onchange = () => (choose(Number(select.value)), show());
    label.append(`${title} `, select);
    return label;
  }
  const names = keys.map((key, place) => [key.name, place]), others = names.filter(([, place]) => place !== view.across);
  const turn = (place) => Object.assign(view, { across: place, lines: place === view.lines ? view.across : view.lines });
  const hold = ([name, place]) =>
    picker(name, keys[place].labels.map((label, at) => [label, at]), view.held[place], (at) => (view.held[place] = at));
  byId("pickers").replaceChildren(
    ...(keys.length > 1 ? [picker("Across", names, view.across, turn)] : []),
    ...(keys.length > 2 ? [picker("A line for each", others, view.lines, (place) => (view.lines = place))] : []),
    ...others.filter(([, place]) => place !== view.lines).map(hold),
  );
}

function sweepPlot(keys, points, view, plot) {
  const { name, labels, amounts } = keys[view.across], lines = keys[view.lines];
  const places = amounts ?? labels.map((_, at) => at), order = labels.map((_, at) => at).sort((a, b) => places[a] - places[b]);
  const pointAt = (at, line) =>
    points[keys.reduce((index, key, place) => index * key.labels.length + (place === view.across ? at : place === view.lines ? line : view.held[place]), 0)];
  const traces = (lines?.labels ?? [""]).flatMap((label, line, all) => {
    const own = order.map((at) => ({ at, ...pointAt(at, line) })), colour = colourAt(line);
    // Categories have no order that a line could follow, so their points stand side by side.
    const x = (at) => places[at] + (amounts ? 0 : (0.5 * (line - (all.length - 1) / 2)) / all.length);
    const estimates = own.map((point) => point.estimates[plot]);
    const runs = own.flatMap((point) => point.values[plot].map((y, run) => ({ x: x(point.at), y, seed: point.seeds[run] })));
    const shared = { name: lines ? plain(`${lines.name}=${label}`) : "", legendgroup: String(line), showlegend: false };
    const dots = {
      ...shared, x: runs.map((run) => run.x), y: runs.map((run) => run.y), text: runs.map((run) => run.seed),
      mode: "markers", marker: { color: colour, size: 4, opacity: 0.35 }, hovertemplate: "seed %{text}: %{y:,.5~r}<extra></extra>",
    };
    const means = {
      ...shared, x: order.map(x), y: estimates.map((each) => each.mean), showlegend: Boolean(lines),
      text: own.map(({ at }, place) => `${plain(labels[at])}, ${estimates[place].n} runs`),
      error_y: { array: estimates.map((each) => each.ci95), color: colour, thickness: 1.4, width: 5 },
      mode: amounts ? "lines+markers" : "markers", marker: { color: colour, size: 7 },
      line: { color: colour, width: 1.6, dash: ["solid", "dash", "dot"][Math.floor(line / COLOURS.length) % 3] },
      hovertemplate: "%{y:,.5~r} at %{text}<extra>%{fullData.name}</extra>",
    };
    return [dots, means];
  });
  const isWide = amounts && Math.min(...amounts) > 0 && largest(amounts) >= 16 * Math.min(...amounts);
  const ticked = order.filter((_, place) => place % Math.ceil(order.length / 12) === 0);
  const ticks = { tickvals: ticked.map((at) => places[at]), ticktext: ticked.map((at) => plain(labels[at])) };
  const scale = amounts ? { type: isWide ? "log" : "linear" } : { type: "linear", range: [-0.5, labels.length - 0.5] };
  // No measure is ever negative, though the interval of a few runs may reach there.
  const reachesZero = traces.some((trace) => trace.error_y?.array.some((half, at) => half > trace.y[at]));
  return { traces, x: { title: plain(name), ...ticks, ...scale }, y: { title: "", rangemode: reachesZero ? "nonnegative" : "tozero" } };
}
