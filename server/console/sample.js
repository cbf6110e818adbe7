// A generated scene with plenty of corners and straight edges, and the parts that go with it.

const WIDTH = 1280;
const HEIGHT = 960;
const CELLS = 6;
const HUES = [14, 28, 42, 175, 205];

function polygon(pen, color, points) {
  pen.fillStyle = color;
  pen.beginPath();
  for (const [x, y, z] of points) pen.lineTo(WIDTH / 2 + (x - y) * 92, 330 + (x + y) * 46 - z * 100);
  pen.fill();
}

function drawTower(pen, x, y, height, hue) {
  const [right, front] = [x + 0.7, y + 0.7];
  const shade = (light) => `hsl(${hue} 62% ${light}%)`;
  polygon(pen, shade(82), [[x, y, height], [right, y, height], [right, front, height], [x, front, height]]);
  polygon(pen, shade(58), [[x, front, 0], [right, front, 0], [right, front, height], [x, front, height]]);
  polygon(pen, shade(32), [[right, y, 0], [right, front, 0], [right, front, height], [right, y, height]]);
  for (let z = 0.2; z + 0.3 < height; z += 0.45) {
    const [near, far] = [y + 0.2, y + 0.5];
    polygon(pen, "#ffe9b0", [[right, near, z], [right, far, z], [right, far, z + 0.2], [right, near, z + 0.2]]);
  }
}

function drawScene(pen, seed) {
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const sky = pen.createLinearGradient(0, 0, 0, HEIGHT);
  sky.addColorStop(0, "#16233f");
  sky.addColorStop(1, "#6b4660");
  pen.fillStyle = sky;
  pen.fillRect(-WIDTH, -HEIGHT, 3 * WIDTH, 3 * HEIGHT);
  polygon(pen, "#10151f", [[-0.3, -0.3, 0], [CELLS, -0.3, 0], [CELLS, CELLS, 0], [-0.3, CELLS, 0]]);
  for (let x = 0; x < CELLS; x++) {
    for (let y = 0; y < CELLS; y++) {
      const height = 0.3 + random() * (2.8 - 0.2 * (x + y));
      if (random() < 0.8) drawTower(pen, x, y, height, HUES[Math.floor(random() * HUES.length)]);
    }
  }
}

function makeFile(name, type, width, height, draw) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  draw(canvas.getContext("2d", { willReadFrequently: true }));
  return new Promise((resolve) => canvas.toBlob((blob) => resolve(new File([blob], name, { type })), type, 0.92));
}

/** The scene after the camera has turned for that many frames. */
const makeFrame = (name, seed, turns) =>
  makeFile(name, "image/jpeg", WIDTH, HEIGHT, (pen) => {
    pen.translate(WIDTH / 2 + 10 * turns, HEIGHT / 2 + 3 * turns * (turns - 1));
    pen.rotate(0.025 * turns);
    pen.translate(-WIDTH / 2, -HEIGHT / 2);
    drawScene(pen, seed);
  });

const makeMark = () =>
  makeFile("sample-mark.png", "image/png", 320, 140, (pen) => {
    Object.assign(pen, { font: "bold 120px sans-serif", fillStyle: "#fff", textAlign: "center" });
    pen.fillText("Kiln", 160, 112);
  });

const makeTemplate = (seed) =>
  makeFile("sample-template.png", "image/png", 96, 96, (pen) => {
    pen.translate(48 - WIDTH / 2, -HEIGHT / 2);
    drawScene(pen, seed);
  });

/**
 * @param {number} seed
 * @param {string} part
 * @returns {Promise<File[]>} none, if the sample has no such part
 */
export function makeSample(seed, part) {
  const makers = {
    image: () => [makeFrame("sample.jpg", seed, 0)],
    next: () => [1, 2, 3].map((turns) => makeFrame(`sample-next-${turns}.jpg`, seed, turns)),
    overlay: () => [makeMark()],
    template: () => [makeTemplate(seed)],
  };
  return Promise.all(makers[part]?.() ?? []);
}
