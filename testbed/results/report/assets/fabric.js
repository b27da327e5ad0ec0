// The fabric at one moment, as a weather map: each port is an arrow from its node to the middle of its link.

const IDLE = "#d3d9e0", BUSY = "#0b62b0", PAUSED = "#d7191c", QUEUED = "#f5a623", CYCLE = "#7b2fbe";
const WIDTH = 1300, KEY_HEIGHT = 34;

function svg(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  set(element, attributes).textContent = text;
  return parent.appendChild(element);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function mixed(from, to, share) {
  const part = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
  const parts = [1, 3, 5].map((at) => Math.round(part(from, at) + (part(to, at) - part(from, at)) * Math.min(1, share)));
  return `#${parts.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

class Drawing {
  constructor(run, onPick) {
    this.run = run;
    const hosts = run.nodes.filter((node) => node.host).length;
    this.height = run.tiers ? Math.min(640, (hosts > 32 ? 190 : 130) * run.tiers - 60) : hosts > 16 ? 620 : 460;
    this.thickest = Math.max(3, Math.min(11, 600 / hosts, 2000 / run.ports.length + 1));
    this.deepest = Math.max(50, largest(run.ports.map((port) => largest(port.queue ?? []))));
    this.root = svg(byId("drawing"), "svg", {
      viewBox: `0 0 ${WIDTH} ${this.height + KEY_HEIGHT}`, "font-family": "system-ui, sans-serif", role: "img", "aria-label": "The fabric",
    });
    svg(this.root, "rect", { width: WIDTH, height: this.height + KEY_HEIGHT, fill: "white" });
    const [halos, arrows, nodes, badges] = [0, 1, 2, 3].map(() => svg(this.root, "g"));
    this.placeNodes();
    this.leaving = new Map(run.nodes.map((node) => [node.name, []]));
    for (const port of run.ports) this.leaving.get(port.node).push(port);
    this.ports = run.ports.map((port) => this.addPort(port, halos, arrows, badges));
    for (const node of run.nodes) this.addNode(nodes, node);
    this.addKey();
    this.listen(onPick);
    offerExports(byId("fabric"), (format) => this.save(format));
  }

  placeNodes() {
    const { nodes, tiers } = this.run, span = tiers ? Math.min(WIDTH - 30, 170 * nodes.length) : 1.7 * this.height;
    const lowest = largest(nodes.map((node) => node.y)), highest = 1 - largest(nodes.map((node) => 1 - node.y));
    for (const node of nodes) {
      const peers = nodes.filter((other) => (tiers ? other.y === node.y : other.host === node.host)).length;
      const room = (tiers ? span : span * (node.host ? 2 : 1.2)) / peers;
      const down = lowest > highest ? (node.y - highest) / (lowest - highest) : 0.5;
      node.at = [WIDTH / 2 + (node.x - 0.5) * span, 24 + down * (this.height - 76)];
      node.width = Math.min(room * 0.86, Math.max(44, 16 + 7.5 * node.name.length));
      node.labelFits = node.width >= 4 + 6.5 * node.name.length;
    }
    this.nodes = new Map(nodes.map((node) => [node.name, node]));
  }

  addNode(layer, node) {
    const [x, y] = node.at, height = node.labelFits ? 26 : 12;
    const look = { fill: node.host ? "#eef1f5" : "#2b3644", stroke: "#5d6875", "stroke-width": 0.7, rx: node.host ? Math.min(13, node.width / 2) : 4 };
    svg(svg(layer, "rect", { x: x - node.width / 2, y: y - height / 2, width: node.width, height, ...look }), "title", {}, node.name);
    const inside = { x, y: y + 4.5, "text-anchor": "middle", "font-size": 13, fill: node.host ? "#1c2530" : "white" };
    const below = { transform: `translate(${x + 3} ${y + 10}) rotate(-90)`, "text-anchor": "end", "font-size": Math.min(11, node.width + 0.5), fill: "#5d6875" };
    svg(layer, "text", { ...(node.labelFits ? inside : below), "pointer-events": "none" }, node.name);
  }

  // Parallel cables lie side by side, within the width of their nodes.
  endsOf(port) {
    const ends = [port.node, port.peer].map((name) => this.nodes.get(name));
    const cables = this.leaving.get(port.node).filter((other) => other.peer === port.peer);
    const gap = Math.min(this.thickest + 3, ...ends.map((node) => node.width / cables.length));
    const aside = (cables.indexOf(port) - (cables.length - 1) / 2) * gap;
    const [dx, dy] = [0, 1].map((n) => Math.abs(ends[0].at[n] - ends[1].at[n]));
    return ends.map(({ at: [x, y] }) => (this.run.tiers || dy > dx ? [x + aside, y] : [x, y + aside]));
  }

  addPort(port, halos, arrows, badges) {
    const [from, to] = this.endsOf(port);
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]) || 1, [dx, dy] = [0, 1].map((n) => (to[n] - from[n]) / length);
    const at = (along, aside = 0) => [from[0] + dx * along - dy * aside, from[1] + dy * along + dx * aside];
    const stretch = (end, colour, width) => {
      const [x2, y2] = at(end);
      return svg(halos, "line", { x1: from[0], y1: from[1], x2, y2, stroke: colour, "stroke-width": width, "stroke-linecap": "round" });
    };
    if (this.run.cycles.flat().includes(port.name)) set(stretch(length, CYCLE, this.thickest + 16), { class: "cycle", opacity: 0.35, "data-cycle": port.name });
    const halo = set(stretch(length / 2, "#ffe873", this.thickest + 9), { display: "none" });
    const [cx, cy] = at(length * 0.3), [x, y] = at(length * 0.42), own = { "data-port": port.name };
    return {
      port, halo, at, middle: length / 2,
      // The clear outline widens a thin arrow for the pointer.
      arrow: svg(arrows, "polygon", { ...own, stroke: "transparent", "stroke-width": this.thickest }),
      queue: svg(badges, "circle", { ...own, cx, cy, r: 0, fill: QUEUED, "fill-opacity": 0.85, stroke: "#8a5a00", "stroke-width": 0.6 }),
      cross: svg(badges, "path", { ...own, d: crossAt(x, y, 2 + this.thickest / 2), stroke: "#000", "stroke-width": 2.5, display: "none" }),
    };
  }

  addKey() {
    const y = this.height + KEY_HEIGHT / 2, swatch = (fill, more) => (x) => svg(this.root, "rect", { x, y: y - 5, width: 24, height: 10, fill, ...more });
    const entries = [
      ["idle", swatch(IDLE)], ["at full rate", swatch(BUSY)], ["paused", swatch(PAUSED)],
      [`queue of ${shown(this.deepest)} KB`, (x) => svg(this.root, "circle", { cx: x + 10, cy: y, r: this.radius(this.deepest), fill: QUEUED })],
      ["drops", (x) => svg(this.root, "path", { d: crossAt(x + 16, y, 6), stroke: "#000", "stroke-width": 2.5 })],
      ...(this.run.cycles.length ? [["the deadlock's cycle", swatch(CYCLE, { opacity: 0.35 })]] : []),
    ];
    let x = 10;
    for (const [label, symbol] of entries) {
      symbol(x);
      svg(this.root, "text", { x: x + 31, y: y + 4.5, "font-size": 13, fill: "#5d6875" }, label);
      x += 62 + 6.6 * label.length;
    }
    this.clock = svg(this.root, "text", { x: WIDTH - 10, y: y + 4.5, "text-anchor": "end", "font-size": 14, "font-weight": 600 });
  }

  radius(size) {
    return (5 + this.thickest) * Math.sqrt(size / this.deepest);
  }

  show(time) {
    const frame = (this.frame = frameAt(this.run.edges, time));
    this.clock.textContent = `${this.run.name} at ${shown(time)} µs`;
    for (const { port, arrow, queue, cross, at, middle } of this.ports) {
      const load = Math.min(1, (port.gbps?.[frame] ?? 0) / port.rate), paused = (port.paused?.[frame] ?? 0) / 100;
      const half = (1.2 + (this.thickest - 1.2) * Math.min(1, load + paused)) / 2, neck = middle - 2 * half - 3;
      const corners = [[0, half], [neck, half], [neck, 1.7 * half], [middle - 1, 0], [neck, -1.7 * half], [neck, -half], [0, -half]];
      const fill = paused ? mixed("#f7b2a8", PAUSED, paused) : mixed(IDLE, BUSY, Math.sqrt(load));
      set(arrow, { points: corners.map((corner) => at(...corner).map((n) => n.toFixed(1))).join(" "), fill });
      if (paused) arrow.parentNode.append(arrow); // over the links that it crosses
      // One packet in a queue is store-and-forward, not congestion.
      set(queue, { r: port.queue?.[frame] > 9 ? this.radius(port.queue[frame]) : 0 });
      set(cross, { display: port.drops?.[frame] ? "inline" : "none" });
    }
  }

  highlight(ports) {
    for (const { port, halo } of this.ports) set(halo, { display: ports.includes(port) ? "inline" : "none" });
  }

  listen(onPick) {
    const under = (event) => this.run.ports.find((port) => port.name === event.target.dataset.port), tip = byId("tip");
    this.root.onclick = (event) => under(event) && onPick(under(event));
    this.root.onpointerleave = () => (tip.hidden = true);
    this.root.onpointermove = (event) => {
      const port = under(event), box = byId("fabric").getBoundingClientRect();
      tip.hidden = !port;
      if (!port) return;
      const now = (track) => shown(port[track]?.[this.frame] ?? 0);
      tip.textContent = `${port.name}\nsends ${now("gbps")} of ${port.rate} Gb/s\npaused ${now("paused")} % of the time\n` +
        `queue ${now("queue")} KB, ${now("marks")} marked, ${now("drops")} dropped` +
        (port.held?.[this.frame] ? `\nholds ${now("held")} KB from ${port.peer}, XOFF at ${now("xoff")} KB` : "");
      const left = Math.max(0, Math.min(event.clientX - box.left + 14, box.width - tip.offsetWidth));
      Object.assign(tip.style, { left: `${left}px`, top: `${event.clientY - box.top + 14}px` });
    };
  }

  async save(format) {
    const size = { width: WIDTH, height: this.height + KEY_HEIGHT };
    let href = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(set(this.root.cloneNode(true), size)))}`;
    if (format === "png") {
      const image = Object.assign(new Image(), { src: href });
      const canvas = Object.assign(document.createElement("canvas"), { width: 2 * size.width, height: 2 * size.height });
      await image.decode();
      canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
      href = canvas.toDataURL();
    }
    Object.assign(document.createElement("a"), { href, download: `fabric.${format}` }).click();
  }
}

const crossAt = (x, y, arm) => `M${x - arm} ${y - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
