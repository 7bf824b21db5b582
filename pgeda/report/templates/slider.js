const models = JSON.parse(document.getElementById("models").textContent);
const slider = document.getElementById("slider");
const size = 1000;
const n = models.places.length;
const places = models.places.map((place) => place.map((share) => share * size));
const key = ([first, second]) => first * n + second;
const trueKeys = new Set((models.truth ?? []).map(key));

function edgesByKind(edges) {
  if (models.truth === null) return { correct: edges };
  const own = new Set(edges.map(key));
  return {
    missed: models.truth.filter((edge) => !own.has(key(edge))),
    spurious: edges.filter((edge) => !trueKeys.has(key(edge))),
    correct: edges.filter((edge) => trueKeys.has(key(edge))),
  };
}

function clearedPen(id) {
  const pen = document.getElementById(id).getContext("2d");
  pen.clearRect(0, 0, size, size);
  return pen;
}

function drawGraph(kinds) {
  const pen = clearedPen("graph");
  const isSmall = n <= 60;
  for (const [kind, edges] of Object.entries(kinds)) {
    pen.strokeStyle = models.colours[kind];
    pen.lineWidth = isSmall ? 3 : 2;
    pen.globalAlpha = kind === "spurious" ? Math.max(0.2, Math.min(1, 60 / edges.length)) : 1;
    for (const [first, second] of edges) {
      pen.beginPath();
      pen.moveTo(...places[first]);
      pen.lineTo(...places[second]);
      pen.stroke();
    }
  }
  Object.assign(pen, { globalAlpha: 1, strokeStyle: "#333", lineWidth: 1.5, font: "17px sans-serif", textAlign: "center" });
  places.forEach(([x, y], variable) => {
    pen.fillStyle = isSmall ? "#fff" : "#333";
    pen.beginPath();
    pen.arc(x, y, isSmall ? 19 : 2.5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    pen.fillStyle = "#222";
    if (isSmall) pen.fillText(models.names[variable], x, y + 6, 110);
  });
}

function drawMatrix(kinds) {
  const pen = clearedPen("matrix");
  const step = size / n;
  const cell = step > 8 ? step - 1 : Math.max(step, 4);
  for (const [kind, edges] of Object.entries(kinds)) {
    pen.fillStyle = models.colours[kind];
    for (const [first, second] of edges) {
      pen.fillRect(first * step, second * step, cell, cell);
      pen.fillRect(second * step, first * step, cell, cell);
    }
  }
}

function score(name, value, colour) {
  const [box, term, description] = ["div", "dt", "dd"].map((tag) => document.createElement(tag));
  term.textContent = name;
  description.textContent = value;
  if (colour) box.style = `border-left: .5rem solid ${colour}; padding-left: .4rem`;
  box.append(term, description);
  return box;
}

function show() {
  const frame = models.frames[slider.value];
  const { edges, accuracy } = models.structures[frame.structure];
  const kinds = edgesByKind(edges);
  document.getElementById("frame").textContent = frame.label;
  const scores = models.truth === null ? [score("edges", edges.length)] : [
    ...["correct", "spurious", "missed"].map((kind) => score(`${kind} edges`, kinds[kind].length, models.colours[kind])),
    ...["correct", "spurious"].map((kind) => score(`${kind} groups`, `${Math.round(100 * (accuracy[`${kind}_groups`] ?? 0))}%`)),
  ];
  document.getElementById("scores").replaceChildren(...scores, score("RIP violations", accuracy.rip_violations));
  drawGraph(kinds);
  drawMatrix(kinds);
}

slider.addEventListener("input", show);
show();
