// The response curve.

const PLOT = { left: 72, right: 544, top: 10, bottom: 212 };

function shape(tag, attributes, text = "") {
  const made = document.createElementNS(byId("curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function scale(values, from, to, padding) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = most > least ? (most - least) * padding : Math.abs(most) * 0.05 || 1;
  const [low, high] = [least - margin, most + margin];
  return { ticks: ticks(low, high), at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

// Each point has x, value, low, high and inside. For an input with labels, x is a position in `labels`.
function drawCurve(input, target, labels, points, now) {
  points = points.filter((point) => point.value != null);
  if (!points.length) return byId("curve").replaceChildren();
  const marked = now.value != null && now.x != null ? [now] : [];
  const all = [...points, ...marked];
  const x = scale(labels ? [-0.5, labels.length - 0.5] : all.map((p) => p.x), PLOT.left, PLOT.right, 0.01);
  const y = scale(all.flatMap((p) => [p.low ?? p.value, p.high ?? p.value]), PLOT.bottom, PLOT.top, 0.06);
  const spot = (point, key) => `${x.at(point.x)} ${y.at(point[key] ?? point.value)}`;
  const middle = { "text-anchor": "middle" };
  const parts = [];

  for (const tick of y.ticks) {
    parts.push(shape("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y.at(tick), y2: y.at(tick) }));
    parts.push(shape("text", { x: PLOT.left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, brief(tick)));
  }
  const clipped = (text) => text.slice(0, Math.max(3, Math.floor(60 / labels.length)));
  const across = labels ? labels.map((text, i) => [i, clipped(text)]) : x.ticks.map((tick) => [tick, brief(tick)]);
  for (const [tick, text] of across) parts.push(shape("text", { x: x.at(tick), y: PLOT.bottom + 18, ...middle }, text));
  parts.push(shape("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 42, ...middle }, label(input)));
  const upright = `translate(14 ${(PLOT.top + PLOT.bottom) / 2}) rotate(-90)`;
  parts.push(shape("text", { transform: upright, ...middle }, label(target)));

  if (labels) {
    for (const point of points) {
      parts.push(shape("path", { class: point.inside ? "line" : "dashes", d: `M${spot(point, "low")}L${spot(point, "high")}` }));
      parts.push(shape("circle", { class: "dot", cx: x.at(point.x), cy: y.at(point.value), r: 4 }));
    }
  } else {
    const outline = [...points.map((p) => spot(p, "high")), ...points.map((p) => spot(p, "low")).reverse()];
    const solid = points.map((p, i) => (p.inside && points[i - 1]?.inside ? "L" : "M") + spot(p, "value"));
    parts.push(shape("path", { class: "band", d: `M${outline.join("L")}Z` }));
    parts.push(shape("path", { class: "dashes", d: `M${points.map((p) => spot(p, "value")).join("L")}` }));
    parts.push(shape("path", { class: "line", d: solid.join("") }));
  }
  for (const point of marked) parts.push(shape("circle", { class: "now", cx: x.at(point.x), cy: y.at(point.value), r: 6 }));
  byId("curve").replaceChildren(...parts);
}
