// Triangles to pixels, with a depth buffer and no GPU. Positions are RAS.

// The screen's right, its up and the direction to the eye, which are right-handed at every angle:
// nothing is ever mirrored. At azimuth and elevation 0 the eye is behind the head.
function camera(azimuth, elevation) {
  const [a, e] = [azimuth, elevation].map((degrees) => (degrees * Math.PI) / 180);
  const [sa, ca, se, ce] = [Math.sin(a), Math.cos(a), Math.sin(e), Math.cos(e)];
  return { right: [ca, sa, 0], up: [-sa * se, ca * se, ce], eye: [sa * ce, -ca * ce, se] };
}

// Undoes _packed of surface_view.py. Each of the columns is one array.
async function unpack(text, columns) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const codes = new Uint16Array(planes.length / 2);
  for (let i = 0, sum = 0; i < codes.length; i++) {
    sum = codes[i] = (sum + planes[i] + 256 * planes[codes.length + i]) & 0xffff;
  }
  const rows = codes.length / columns;
  return Array.from({ length: columns }, (_, k) => codes.subarray(k * rows, (k + 1) * rows));
}

function vertexNormals([x, y, z], [first, second, third]) {
  const [nx, ny, nz] = [0, 1, 2].map(() => new Float32Array(x.length));
  for (let face = 0; face < first.length; face++) {
    const a = first[face], b = second[face], c = third[face];
    const ux = x[b] - x[a], uy = y[b] - y[a], uz = z[b] - z[a];
    const vx = x[c] - x[a], vy = y[c] - y[a], vz = z[c] - z[a];
    for (const corner of [a, b, c]) {
      nx[corner] += uy * vz - uz * vy;
      ny[corner] += uz * vx - ux * vz;
      nz[corner] += ux * vy - uy * vx;
    }
  }
  for (let i = 0; i < x.length; i++) {
    const length = Math.hypot(nx[i], ny[i], nz[i]) || 1;
    nx[i] /= length, ny[i] /= length, nz[i] /= length;
  }
  return [nx, ny, nz];
}

// Each point's height along an axis, from a centre: times a factor, plus an offset.
function along([x, y, z], [ax, ay, az], [cx, cy, cz] = [0, 0, 0], factor = 1, offset = 0) {
  const heights = new Float32Array(x.length);
  for (let i = 0; i < x.length; i++) {
    heights[i] = offset + factor * (ax * (x[i] - cx) + ay * (y[i] - cy) + az * (z[i] - cz));
  }
  return heights;
}

class Raster {
  // `owners` and `vertices` say which part, and which vertex of it, each pixel shows.
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.image.data.fill(255);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.owners = new Int16Array(width * height).fill(-1);
    this.vertices = new Uint16Array(width * height);
  }

  // `colours` has three numbers for each vertex. The light is at the eye.
  draw(owner, { points, normals, faces, colours }, { right, up, eye }, centre, scale) {
    const { width, height, data } = this.image;
    const { depths, owners, vertices } = this;
    const x = along(points, right, centre, scale, width / 2);
    const y = along(points, up, centre, -scale, height / 2);
    const z = along(points, eye, centre);
    const light = along(normals, eye).map((facing) => 0.35 + 0.65 * Math.abs(facing));
    const [first, second, third] = faces;
    for (let face = 0; face < first.length; face++) {
      const a = first[face], b = second[face], c = third[face];
      const ux = x[b] - x[a], uy = y[b] - y[a], vx = x[c] - x[a], vy = y[c] - y[a];
      const area = ux * vy - uy * vx;
      if (!area) continue;
      const left = Math.max(0, Math.ceil(Math.min(x[a], x[b], x[c])));
      const top = Math.max(0, Math.ceil(Math.min(y[a], y[b], y[c])));
      const last = Math.min(width - 1, Math.max(x[a], x[b], x[c]));
      const bottom = Math.min(height - 1, Math.max(y[a], y[b], y[c]));
      for (let row = top; row <= bottom; row++) {
        for (let column = left; column <= last; column++) {
          const dx = column - x[a], dy = row - y[a], pixel = row * width + column;
          const wb = (dx * vy - dy * vx) / area, wc = (ux * dy - uy * dx) / area, wa = 1 - wb - wc;
          const depth = wa * z[a] + wb * z[b] + wc * z[c];
          if (wa < -1e-6 || wb < -1e-6 || wc < -1e-6 || depth <= depths[pixel]) continue;
          depths[pixel] = depth;
          owners[pixel] = owner;
          vertices[pixel] = wa >= wb && wa >= wc ? a : wb >= wc ? b : c;
          const shade = wa * light[a] + wb * light[b] + wc * light[c];
          for (let k = 0; k < 3; k++) {
            const colour = wa * colours[3 * a + k] + wb * colours[3 * b + k] + wc * colours[3 * c + k];
            data[4 * pixel + k] = shade * colour;
          }
        }
      }
    }
  }
}
