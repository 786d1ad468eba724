// The plot, the table and the viewer of explorer.html. A row is known by its index in `data.rows`.
addEventListener("DOMContentLoaded", () => {
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("data").textContent);
  const PAGE = 100, BLUE = "#2c6fbb", RED = "#c0392b", GREEN = "#2e8b57";
  const column = (name) => data.columns.indexOf(name);
  const title = (name) => name.replaceAll("_", " ");
  const texts = data.rows.map((row) => row.map((cell, i) => (cell === "" && i === column("known_as") ? data.blank_name : `${cell}`)));
  const searchable = texts.map((row) => row.join("\n").toLowerCase());
  let shown = [], dots = [], page = 0, chosen = 0, order = null, viewer = null;

  function element(tag, text, parent) {
    return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
  }

  function brush(canvas) {
    const { width, height } = canvas.getBoundingClientRect();
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    return { pen, width, height };
  }

  function stroke(pen, points, colour) {
    pen.beginPath();
    points.forEach(([x, y]) => pen.lineTo(x, y));
    pen.strokeStyle = colour;
    pen.stroke();
  }

  // A test names its column by any start of the name: youngs>900.
  function condition(term) {
    const [, name, sign, limit] = term.match(/^([^<>=]+)(<=|>=|<|>|=)(.+)$/) ?? [];
    const index = name ? data.columns.findIndex((c) => c.toLowerCase().startsWith(name)) : -1;
    if (index < 0) return (row) => searchable[row].includes(term);
    return (row) => {
      const value = data.rows[row][index];
      if (typeof value !== "number") return sign === "=" && texts[row][index].toLowerCase() === limit;
      return sign.includes(value < +limit ? "<" : value > +limit ? ">" : value === +limit ? "=" : "?");
    };
  }

  function refresh() {
    const terms = $("filter").value.toLowerCase().replace(/\s*([<>]?=|[<>])\s*/g, "$1").split(/\s+/);
    const conditions = terms.map(condition);
    shown = [...data.rows.keys()].filter((row) => conditions.every((holds) => holds(row)));
    if (order) {
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      shown.sort((first, second) => {
        const [a, b] = [first, second].map((row) => data.rows[row][order.index]);
        return (a === "") - (b === "") || order.sign * (typeof a === "number" ? a - b : compare(a, b));
      });
    }
    page = 0;
    drawTable();
    drawPlot();
  }

  function drawTable() {
    const body = $("rows").tBodies[0], rows = shown.slice(page * PAGE, (page + 1) * PAGE);
    body.replaceChildren();
    for (const row of rows) {
      const line = element("tr", "", body);
      texts[row].forEach((text) => element("td", text, line));
      line.className = row === chosen ? "chosen" : "";
      line.onclick = () => choose(row);
    }
    $("count").textContent = `${page * PAGE + (rows.length > 0)}–${page * PAGE + rows.length} of ${shown.length}`;
    $("previous").disabled = page === 0;
    $("next").disabled = (page + 1) * PAGE >= shown.length;
  }

  function axis(values, start, end) {
    let [low, high] = values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);
    const margin = 0.05 * (high - low || Math.abs(high) || 1);
    [low, high] = [low - margin, high + margin];
    const power = 10 ** Math.floor(Math.log10((high - low) / 6));
    const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 7);
    const ticks = [];
    for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push(+(i * step).toPrecision(10));
    return { ticks, at: (value) => start + ((value - low) / (high - low)) * (end - start) };
  }

  // The values that the line runs through, and its name.
  function guide(points, across, up) {
    if (data.line !== "front" && across === data.across && up === data.up) {
      if (data.line === "diagonal") return [points.map(([x]) => [x, x]).sort((a, b) => a[0] - b[0]), "label = prediction"];
      const stable = points.filter(([, , row]) => data.rows[row][column("above_lowest_eV_atom")] === 0);
      return [stable.sort((a, b) => a[0] - b[0]), "convex hull"];
    }
    if (data.line === "diagonal") return [[], ""];
    const [sx, sy] = [across, up].map((name) => (data.minimized.includes(name) ? 1 : -1));
    const front = [];
    for (const point of points.toSorted((a, b) => sx * (a[0] - b[0]) || sy * (a[1] - b[1]))) {
      if (!front.length || sy * point[1] < sy * front.at(-1)[1]) front.push(point);
    }
    return [front, "Pareto front"];
  }

  function drawPlot() {
    const { pen, width, height } = brush($("plot")), across = $("across").value, up = $("up").value;
    const points = shown
      .map((row) => [data.rows[row][column(across)], data.rows[row][column(up)], row])
      .filter(([x, y]) => typeof x === "number" && typeof y === "number");
    dots = [];
    if (!points.length) return;
    const [left, right, top, bottom] = [64, width - 12, 24, height - 40];
    const xs = axis(points.map((p) => p[0]), left, right), ys = axis(points.map((p) => p[1]), bottom, top);
    pen.textAlign = "center";
    for (const x of xs.ticks) {
      stroke(pen, [[xs.at(x), top], [xs.at(x), bottom]], "#e6e6e6");
      pen.fillText(x, xs.at(x), bottom + 15);
    }
    pen.fillText(title(across), (left + right) / 2, height - 6);
    pen.rotate(-Math.PI / 2);
    pen.fillText(title(up), -(top + bottom) / 2, 11);
    pen.rotate(Math.PI / 2);
    pen.textAlign = "right";
    for (const y of ys.ticks) {
      stroke(pen, [[left, ys.at(y)], [right, ys.at(y)]], "#e6e6e6");
      pen.fillText(y, left - 5, ys.at(y) + 4);
    }
    const [line, name] = guide(points, across, up), isKnown = (row) => Boolean(data.rows[row][column("known_as")]);
    stroke(pen, line.map(([x, y]) => [xs.at(x), ys.at(y)]), GREEN);
    pen.fillStyle = GREEN;
    pen.fillText(name, right, 16);
    pen.fillStyle = RED;
    if (shown.some(isKnown)) pen.fillText("known", right - 90, 16);
    dots = points.map(([x, y, row]) => [xs.at(x), ys.at(y), row]);
    const layer = (row) => isKnown(row) + 2 * (row === chosen);
    for (const [x, y, row] of dots.toSorted((a, b) => layer(a[2]) - layer(b[2]))) {
      pen.beginPath();
      pen.arc(x, y, row === chosen ? 7 : dots.length > 1500 ? 2 : 3.5, 0, 2 * Math.PI);
      pen.fillStyle = (isKnown(row) ? RED : BLUE) + "99";
      pen.fill();
      if (row === chosen) pen.stroke();
    }
  }

  function nearest({ offsetX, offsetY }) {
    const distance = ([x, y]) => Math.hypot(x - offsetX, y - offsetY);
    return dots.reduce((best, dot) => (distance(dot) < (best ? distance(best) : 15) ? dot : best), null)?.[2];
  }

  function drawYoungs(sections) {
    $("elastic").hidden = !sections;
    if (!sections) return;
    const { pen, width } = brush($("youngs")), values = sections.flat(), most = Math.max(...values);
    ["xy", "yz", "zx"].forEach((plane, i) => {
      const radii = [...sections[i], ...sections[i], sections[i][0]].map((value) => (0.42 * width * value) / most);
      const step = Math.PI / sections[i].length;
      pen.fillStyle = [BLUE, RED, GREEN][i];
      stroke(pen, radii.map((r, k) => [width / 2 + r * Math.cos(k * step), width / 2 - r * Math.sin(k * step)]), pen.fillStyle);
      pen.fillText(plane, 22 * i, 10);
    });
    $("youngs-note").textContent = `Young's modulus by direction in three planes: ${Math.round(Math.min(...values))} to ${Math.round(most)} GPa.`;
  }

  // Its menu needs the rest of Chemiscope's page, so it is hidden.
  function plainViewer() {
    const made = new Chemiscope.MoleculeViewer("viewer"), style = new CSSStyleSheet();
    style.replaceSync("button { display: none } span { position: absolute; z-index: 1; margin: 4px; font-size: 12px }");
    $("viewer").firstChild.shadowRoot.adoptedStyleSheets.push(style);
    return made;
  }

  async function choose(row) {
    chosen = row;
    drawTable();
    drawPlot();
    const bytes = Uint8Array.from(atob(data.chunks[Math.floor(row / data.chunk)]), (c) => c.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const detail = (await new Response(stream).json())[row % data.chunk], id = texts[row][column("id")];
    if (row !== chosen) return;
    $("name").textContent = [id, data.rows[row][column("known_as")], !detail && "(its structure is not in this page)"].filter(Boolean).join(" · ");
    $("cif").hidden = !detail;
    $("viewer").style.visibility = detail ? "" : "hidden";
    drawYoungs(detail?.youngs);
    if (!detail) return;
    URL.revokeObjectURL($("cif").href);
    Object.assign($("cif"), { href: URL.createObjectURL(new Blob([detail.cif])), download: `${id}.cif` });
    const { cell, size } = detail.structure;
    const supercell = [0, 3, 6].map((i) => (size > 300 ? 1 : Math.max(1, Math.round(8 / Math.hypot(...cell.slice(i, i + 3))))));
    try {
      viewer ??= plainViewer();
      viewer.load(detail.structure, undefined, { supercell });
      viewer.applySettings({ unitCell: true, bonds: true, atoms: true });
      viewer.exportPNG(); // which draws it in that style
    } catch (error) {
      $("viewer").textContent = `The 3D view needs WebGL: ${error.message}`;
    }
  }

  data.columns.forEach((name, index) => {
    const head = element("th", title(name), $("rows").tHead.rows[0]);
    head.onclick = () => {
      order = { index, sign: order?.index === index ? -order.sign : 1 };
      [...head.parentNode.cells].forEach((cell, i) => (cell.textContent = title(data.columns[i])));
      head.textContent += order.sign > 0 ? " ▲" : " ▼";
      refresh();
    };
    if (data.rows.some((row) => typeof row[index] === "number")) {
      for (const side of ["across", "up"]) $(side).add(new Option(title(name), name, false, name === data[side]));
    }
  });
  $("across").onchange = $("up").onchange = onresize = drawPlot;
  $("filter").oninput = refresh;
  $("previous").onclick = () => drawTable(page--);
  $("next").onclick = () => drawTable(page++);
  $("plot").onmousemove = (event) => ($("plot").title = texts[nearest(event)]?.[column("id")] ?? "");
  $("plot").onclick = (event) => {
    const row = nearest(event);
    if (row === undefined) return;
    page = Math.floor(shown.indexOf(row) / PAGE);
    choose(row);
  };
  refresh();
  choose(0);
});
