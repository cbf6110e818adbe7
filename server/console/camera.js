// Which part of a picture a stage shows, and the gestures that change that.

/** @typedef {{x: number, y: number}} Point */

const MAX_SCALE = 64;
const TAP_PIXELS = 4;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A picture's point (0, 0) is the corner of its first pixel. A stage's points are CSS pixels. */
export class Camera {
  #stage;
  #onMove;
  #size = { width: 1, height: 1 };
  #zoom; // undefined while the picture fits the stage
  #centre = { x: 0, y: 0 };
  #pointers = new Map();
  #travel = 0; // since the first pointer went down

  /**
   * @param {HTMLElement} stage
   * @param {() => void} onMove
   */
  constructor(stage, onMove) {
    [this.#stage, this.#onMove] = [stage, onMove];
    new ResizeObserver(() => this.#settle()).observe(stage);
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    stage.addEventListener("pointermove", (event) => this.#drag(event));
    stage.addEventListener("lostpointercapture", ({ pointerId }) => this.#pointers.delete(pointerId));
    stage.addEventListener("dblclick", (event) => this.zoomTo(this.scale * 2, this.stagePoint(event)));
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get #fitScale() {
    const fit = Math.min(this.#stage.clientWidth / this.#size.width, this.#stage.clientHeight / this.#size.height);
    return clamp(fit, 1e-4, MAX_SCALE);
  }

  /** CSS pixels for each of the picture's. */
  get scale() {
    return this.#zoom ?? this.#fitScale;
  }

  /** @returns {Point} the picture's point in the middle of the stage */
  get centre() {
    return { ...this.#centre };
  }

  get isDragging() {
    return this.#pointers.size > 0 && this.#travel > TAP_PIXELS;
  }

  /** @type {(event: MouseEvent) => Point} */
  stagePoint({ clientX, clientY }) {
    const { left, top } = this.#stage.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @type {(point: Point) => Point} */
  toStage({ x, y }) {
    const { clientWidth, clientHeight } = this.#stage;
    return {
      x: Math.round(clientWidth / 2 - this.#centre.x * this.scale) + x * this.scale,
      y: Math.round(clientHeight / 2 - this.#centre.y * this.scale) + y * this.scale,
    };
  }

  /** @type {(point: Point) => Point} */
  toPicture({ x, y }) {
    const origin = this.toStage({ x: 0, y: 0 });
    return { x: (x - origin.x) / this.scale, y: (y - origin.y) / this.scale };
  }

  /**
   * A picture of the last one's size keeps the zoom, so that settings can be compared on one detail.
   * @param {{width: number, height: number}} size
   */
  frame({ width, height }) {
    if (width !== this.#size.width || height !== this.#size.height) this.#zoom = undefined;
    this.#size = { width, height };
    this.#settle();
  }

  fit() {
    this.#zoom = undefined;
    this.#settle();
  }

  /**
   * @param {number} scale
   * @param {Point} [anchor] the stage's point that stays still
   */
  zoomTo(scale, anchor) {
    const still = anchor ? this.toPicture(anchor) : this.#centre;
    const zoom = clamp(scale, Math.min(this.#fitScale, 1), MAX_SCALE);
    const towards = (axis) => still[axis] + ((this.#centre[axis] - still[axis]) * this.scale) / zoom;
    this.#centre = { x: towards("x"), y: towards("y") };
    this.#zoom = zoom;
    this.#settle();
  }

  /**
   * To the next power of two.
   * @param {1 | -1} direction
   */
  zoomStep(direction) {
    const power = Math.log2(this.scale);
    this.zoomTo(2 ** (direction > 0 ? Math.floor(power) + 1 : Math.ceil(power) - 1));
  }

  /** @param {Point} point of the picture */
  lookAt(point) {
    this.#centre = { ...point };
    this.#settle();
  }

  /** Keeps the picture on the stage, and in its middle where it is the smaller. */
  #settle() {
    const keep = (centre, size, room) => {
      const margin = Math.min(room / this.scale, size) / 2;
      return clamp(centre, margin, size - margin);
    };
    this.#centre = {
      x: keep(this.#centre.x, this.#size.width, this.#stage.clientWidth),
      y: keep(this.#centre.y, this.#size.height, this.#stage.clientHeight),
    };
    this.#onMove();
  }

  #press(event) {
    if (event.button !== 0) return;
    if (this.#pointers.size === 0) this.#travel = 0;
    this.#stage.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.stagePoint(event));
  }

  /** One pointer pans, and two pinch as well. */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.stagePoint(event);
    const other = [...this.#pointers.values()].find((point) => point !== from);
    const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    this.#pointers.set(event.pointerId, to);
    this.#travel += apart(from, to);
    if (other) this.zoomTo((this.scale * apart(to, other)) / (apart(from, other) || 1), other);
    else this.lookAt({ x: this.#centre.x - (to.x - from.x) / this.scale, y: this.#centre.y - (to.y - from.y) / this.scale });
  }

  /** A plain wheel scrolls the page. A touchpad's pinch arrives with ctrlKey set. */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomTo(this.scale * 2 ** (-clamp(event.deltaY, -25, 25) / 50), this.stagePoint(event));
  }
}
