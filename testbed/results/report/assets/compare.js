async function main(runs) {
  const plots = new TimePlots(largest(runs.map((run) => run.edges.at(-1))));
  const averaged = (name, colour, edges, values, frame) =>
    steps(name, colour, edges, smoothed(edges, values, smoothingWindow(edges, values, frame)));
  const show = (track, title, trace) => {
    const traces = runs.map((run, place) => trace(run.name, colourAt(place), run.edges, run[track], run.usual_frame));
    return plots.draw(track, runs.some((run) => largest(run[track])) ? { traces, y: { title } } : { traces: [], remark: "There were none." });
  };
  await show("goodput", "Gb/s", averaged);
  await show("queue", "KB", (name, colour, edges, values) => steps(name, colour, edges, values));
  await show("paused", "ports", averaged);
  await show("drops", "packets", runningTotal);
  await draw("completions", completionsPlot(runs));
  document.querySelectorAll("th.run").forEach((heading, place) => (heading.style.color = colourAt(place % runs.length)));
}
