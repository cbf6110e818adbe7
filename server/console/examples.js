// Pipelines to start from, and first values for the operations that need some.

/** @type {Record<string, import("./job.js").Step[]>} */
export const EXAMPLES = {
  Enhance: [{ op: "resize", width: 960 }, { op: "adjust", contrast: 1.15, saturation: 1.5 }, { op: "sharpen" }],
  Thumbnail: [{ op: "resize", width: 320, height: 320, fit: "cover" }, { op: "sharpen" }],
  Watermark: [{ op: "overlay", gravity: "southeast", opacity: 0.7 }],
  Histogram: [{ op: "histogram", bins: 64 }],
  Edges: [{ op: "canny" }],
  Corners: [{ op: "resize", width: 800 }, { op: "corners", min_distance: 20 }],
  Segments: [{ op: "segments", min_length: 40 }],
  Objects: [{ op: "threshold", value: 190 }, { op: "components", min_area: 100 }],
  Match: [{ op: "match" }],
  Features: [{ op: "features", max_features: 200 }],
  Align: [{ op: "align" }, { op: "warp", matrix: "align" }],
  Flow: [{ op: "flow" }],
  Track: [{ op: "track", min_distance: 20 }],
};

/** @type {Record<string, Record<string, unknown>>} */
export const STARTING_VALUES = {
  resize: { width: 640 },
  crop: { width: 200, height: 200 },
  pad: { top: 20, right: 20, bottom: 20, left: 20 },
  rotate: { angle: 15 },
  warp: { matrix: "1,0.2,0,0,1,0" },
  undistort: { camera: "1000,1000,640,480", distortion: "0.3" },
  text: { text: "Kiln" },
};
