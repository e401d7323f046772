// A surface that turns under the mouse or the arrow keys, with its sides marked.

const WIDTH = 840, HEIGHT = 540, FOOTER = 64, BAR_WIDTH = 360;
// How many pixels are drawn for one of the page: while it turns, at rest, and in a saved picture.
const MOVING = 1, RESTING = 2, SAVED = 3;
// Azimuth and elevation.
const SIDES = {
  "the left": [-90, 0], "the right": [90, 0], above: [0, 90], below: [180, -90],
  "the front": [180, 0], behind: [0, 0],
};
const AXES = [["L", "R"], ["P", "A"], ["I", "S"]];
const TURNS = { ArrowLeft: [15, 0], ArrowRight: [-15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] };
const STEPS = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] };
const ZOOMS = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };

class SurfaceView {
  constructor(holder, scene, parts) {
    Object.assign(this, { scene, parts, part: -1, shape: 0, map: 0, zoom: 1 });
    [this.azimuth, this.elevation] = SIDES.above;
    this.canvas = element("canvas", { tabIndex: 0, role: "img" });
    this.reading = element("output");
    this.probe = [WIDTH / 2, HEIGHT / 2];
    this.ring = element("span", { className: "probe" });
    const names = parts.map((part) => part.name);
    const sides = Object.entries(SIDES).map(([side, [azimuth, elevation]]) =>
      button(side.replace("the ", ""), () => this.change({ azimuth, elevation, zoom: 1 })));
    const menus = [
      menu("Show", parts[1] ? ["all", ...names] : [], (index) => this.choose({ part: index - 1 })),
      menu("Surface", scene.shapes, (shape) => this.choose({ shape })),
      menu("Map", scene.maps.map((map) => map.legend), (map) => this.choose({ map })),
    ];
    const from = element("span", { className: "sides" }, "From ", ...sides);
    const save = button("Save picture", () => this.save(`${holder.dataset.name}_view.png`));
    const controls = element("div", { className: "controls" }, ...menus, from, save);
    holder.append(controls, element("div", { className: "frame" }, this.canvas, this.ring), this.reading);
    this.listen();
    this.choose({});
  }

  listen() {
    const { canvas } = this;
    let last = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
      this.point(event);
    };
    canvas.onpointermove = (event) => {
      if (!last) return this.point(event);
      this.turn((last.clientX - event.clientX) / 2, (event.clientY - last.clientY) / 2, MOVING);
      last = event;
    };
    canvas.onlostpointercapture = () => {
      last = null;
      this.draw();
    };
    // A finger leaves as soon as it lifts, and its value must stay.
    canvas.onpointerleave = ({ pointerType }) => pointerType === "mouse" && (this.reading.value = "");
    canvas.onfocus = () => canvas.matches(":focus-visible") && this.moveProbe([0, 0]);
    canvas.onkeyup = () => canvas.width < WIDTH * RESTING && this.draw();
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.shiftKey && event.key in STEPS) this.moveProbe(STEPS[event.key]);
      else if (event.key in TURNS) this.turn(...TURNS[event.key], event.repeat ? MOVING : RESTING);
      else if (event.key in ZOOMS) this.change({ zoom: clamp(this.zoom * ZOOMS[event.key], 0.5, 6) });
      else return;
      this.moveProbe([0, 0]);
      event.preventDefault();
    };
  }

  turn(across, upward, detail) {
    const elevation = clamp(this.elevation + upward, -90, 90);
    this.change({ azimuth: this.azimuth + across, elevation }, detail);
  }

  change(state, detail) {
    Object.assign(this, state);
    this.draw(detail);
  }

  // Colours the chosen parts, and finds the ball that holds them.
  choose(state) {
    Object.assign(this, state);
    this.shown = (this.part < 0 ? this.parts : [this.parts[this.part]]).map((part) => {
      const points = part.shapes[this.shape];
      const normals = vertexNormals(points, part.faces);
      return { ...part, points, normals, colours: this.colours(part, points[0].length) };
    });
    this.centre = [0, 1, 2].map((axis) => {
      const ends = (pick) => pick(...this.shown.map(({ points }) => points[axis].reduce((a, b) => pick(a, b))));
      return (ends(Math.min) + ends(Math.max)) / 2;
    });
    const [cx, cy, cz] = this.centre;
    const reach = ({ points: [x, y, z] }) =>
      x.reduce((most, _, i) => Math.max(most, Math.hypot(x[i] - cx, y[i] - cy, z[i] - cz)), 0);
    this.radius = Math.max(...this.shown.map(reach));
    this.draw();
  }

  value(part, vertex) {
    const map = this.scene.maps[this.map];
    const code = map ? part.maps[this.map][vertex] : 0;
    return code ? map.least + (code - 1) * map.step : null;
  }

  colours(part, count) {
    const colours = new Uint8Array(3 * count);
    const { palette, low, high } = this.scene.maps[this.map] ?? {};
    for (let vertex = 0; vertex < count; vertex++) {
      const value = this.value(part, vertex);
      const plain = part.sulci?.[vertex] ? [158, 158, 158] : part.colour;
      const share = clamp((value - low) / (high - low), 0, 1);
      colours.set(value === null ? plain : palette[Math.round(share * (palette.length - 1))], 3 * vertex);
    }
    return colours;
  }

  draw(detail = RESTING) {
    const view = camera(this.azimuth, this.elevation);
    const scale = (detail * this.zoom * (HEIGHT / 2 - 32)) / this.radius;
    this.raster = new Raster(WIDTH * detail, HEIGHT * detail);
    this.shown.forEach((part, owner) => this.raster.draw(owner, part, view, this.centre, scale));
    const map = this.scene.maps[this.map];
    this.canvas.width = WIDTH * detail;
    this.canvas.height = (HEIGHT + (map ? FOOTER : 0)) * detail;
    const pen = this.canvas.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, this.canvas.width, this.canvas.height);
    pen.putImageData(this.raster.image, 0, 0);
    pen.scale(detail, detail);
    this.label(pen, view);
    if (map) colourBar(pen, map);
  }

  label(pen, { right, up, eye }) {
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", strokeStyle: "white", lineWidth: 4 });
    AXES.forEach((letters, axis) => {
      const length = Math.hypot(right[axis], up[axis]);
      pen.font = axis ? "15px sans-serif" : "bold 24px sans-serif";
      pen.fillStyle = axis ? "#5c6670" : "black";
      for (const [index, letter] of length > 0.3 ? letters.entries() : []) {
        const reach = ((2 * index - 1) * (HEIGHT / 2 - 15)) / length;
        const place = [WIDTH / 2 + reach * right[axis], HEIGHT / 2 - reach * up[axis]];
        pen.strokeText(letter, ...place);
        pen.fillText(letter, ...place);
      }
    });
    const nearness = ([, angles]) => camera(...angles).eye.reduce((sum, v, k) => sum + v * eye[k], 0);
    const [side] = Object.entries(SIDES).reduce((a, b) => (nearness(b) > nearness(a) ? b : a));
    const lines = [...(this.shown[1] ? [] : [this.shown[0].name]), `seen from ${side}`];
    Object.assign(pen, { font: "15px sans-serif", fillStyle: "black", textAlign: "left" });
    lines.forEach((line, index) => pen.fillText(line, 10, 16 + 20 * index));
    this.canvas.ariaLabel = lines.join(", ");
  }

  // The ring that the keyboard reads values at.
  moveProbe(step) {
    this.probe = [WIDTH, HEIGHT].map((size, axis) => clamp(this.probe[axis] + step[axis], 0, size - 1));
    const [left, top] = this.probe.map((at) => `${(at * this.canvas.clientWidth) / WIDTH}px`);
    Object.assign(this.ring.style, { left, top });
    this.read(this.probe);
  }

  point({ offsetX, offsetY }) {
    this.read([offsetX, offsetY].map((at) => (at * WIDTH) / this.canvas.clientWidth));
  }

  read(place) {
    const { width, height } = this.raster.image;
    const [column, row] = place.map((at) => Math.floor((at * width) / WIDTH));
    const part = row < height && this.shown[this.raster.owners[row * width + column]];
    const value = part ? this.value(part, this.raster.vertices[row * width + column]) : null;
    const number = value === null ? "" : `; ${this.scene.maps[this.map].legend}: ${short(value)}`;
    this.reading.value = part ? part.name + number : "";
  }

  save(name) {
    this.draw(SAVED);
    this.canvas.toBlob((blob) => download(blob, name));
  }
}

function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}

function short(value) {
  return String(Number(value.toPrecision(3)));
}

function colourBar(pen, { palette, low, high, legend, clips }) {
  const left = (WIDTH - BAR_WIDTH) / 2;
  const ramp = pen.createLinearGradient(left, 0, left + BAR_WIDTH, 0);
  palette.forEach((rgb, index) => ramp.addColorStop(index / (palette.length - 1), `rgb(${rgb})`));
  pen.fillStyle = ramp;
  pen.fillRect(left, HEIGHT + 4, BAR_WIDTH, 12);
  // An end beyond which there are values is pointed.
  for (const end of [0, 1].filter((end) => clips[end])) {
    pen.fill(new Path2D(`M${left + end * BAR_WIDTH} ${HEIGHT + 4}l${end ? 16 : -16} 6l${end ? -16 : 16} 6z`));
  }
  Object.assign(pen, { font: "14px sans-serif", fillStyle: "black", textAlign: "center" });
  for (const share of [0, 0.5, 1]) {
    pen.fillText(short(low + share * (high - low)), left + share * BAR_WIDTH, HEIGHT + 28);
  }
  pen.fillText(legend, WIDTH / 2, HEIGHT + 48);
}

async function unpackPart(part, arrays) {
  const column = async (index) => (await unpack(arrays[index], 1))[0];
  return {
    ...part,
    faces: await unpack(arrays[part.faces], 3),
    shapes: await Promise.all(part.shapes.map((index) => unpack(arrays[index], 3))),
    maps: await Promise.all(part.maps.map(column)),
    sulci: part.sulci === null ? null : await column(part.sulci),
  };
}

for (const holder of document.querySelectorAll(".view")) {
  const scene = dataOf(holder);
  new SurfaceView(holder, scene, await Promise.all(scene.parts.map((p) => unpackPart(p, scene.arrays))));
}
