// The models of the page, as edges of five kinds: correct, spurious, fill-in and missed, or plain if no truth is known.

const KINDS = ["missed", "spurious", "fill-in", "correct", "plain"]; // In the order of drawing.

function* pairsOf(frame) {
  for (const [child, parents] of (frame.parents ?? []).entries()) {
    for (const parent of parents) yield [parent, child];
  }
  for (const scope of frame.scopes ?? []) {
    for (const first of scope) {
      for (const second of scope) if (first < second) yield [first, second];
    }
  }
}

// Each edge is {tail, head, isArc, kind}.
function edgesOf(models, frame) {
  const n = models.places.length;
  const byPair = (pairs) => new Map(Array.from(pairs, (pair) => [Math.min(...pair) * n + Math.max(...pair), pair]));
  const truth = models.truths[frame.truth];
  const own = byPair(pairsOf(frame));
  const wanted = byPair(truth?.pairs ?? []);
  const extra = frame.accuracy?.fill_in_edges ? "fill-in" : "spurious";
  const edges = [];
  for (const [key, [tail, head]] of own) {
    const judged = wanted.has(key) ? "correct" : extra;
    edges.push({ tail, head, isArc: "parents" in frame, kind: truth ? judged : "plain" });
  }
  for (const [key, [tail, head]] of wanted) {
    if (!own.has(key)) edges.push({ tail, head, isArc: truth.areArcs, kind: "missed" });
  }
  return edges;
}

const touches = (edge, variable) => edge.tail === variable || edge.head === variable;
const otherEnd = (edge, variable) => (edge.tail === variable ? edge.head : edge.tail);
const colourOf = (kind) => COLOURS[kind === "plain" ? "correct" : kind];

// A variable's relatives by what they are called, without the empty groups.
function relativesOf(edges, variable) {
  const groups = { parents: [], children: [], neighbours: [], missed: [] };
  for (const edge of edges.filter((edge) => touches(edge, variable))) {
    const byDirection = edge.head === variable ? "parents" : "children";
    const inModel = edge.isArc ? byDirection : "neighbours";
    groups[edge.kind === "missed" ? "missed" : inModel].push(otherEnd(edge, variable));
  }
  return Object.entries(groups).filter(([, members]) => members.length);
}

// The numbers above the graph, as [name, text].
function scoresOf(frame, edges) {
  const accuracy = frame.accuracy;
  const constant = frame.constant ? [["constant", frame.constant]] : [];
  if (!accuracy) return [["edges", edges.length], ...constant];
  const percent = (share) => (share === undefined ? undefined : `${Number((100 * share).toFixed(1))}%`);
  const scores = [
    ["correct edges", accuracy.correct_edges],
    ["spurious edges", accuracy.spurious_edges],
    ["fill-in edges", accuracy.fill_in_edges],
    ["missed edges", accuracy.missed_edges],
    ["precision", percent(accuracy.precision)],
    ["recall", percent(accuracy.recall)],
    ["F1", percent(accuracy.F1)],
    ["correct groups", percent(accuracy.correct_groups)],
    ["spurious groups", percent(accuracy.spurious_groups)],
    ["RIP violations", accuracy.rip_violations],
    ["Hamming distance", accuracy.hamming_distance],
    ...constant,
  ];
  return scores.filter(([, value]) => value !== undefined);
}
