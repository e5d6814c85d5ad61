// xgb-lockstep run --candidate "exec:node examples/javascript/serve.mjs"

import { createInterface } from "node:readline";
import { Booster, LOSSES } from "./boosting.mjs";

class Unsupported extends Error {}

const PARAMETERS = new Set(
  "objective tree_method base_score eta lambda gamma max_depth min_child_weight seed".split(" "),
);
const NO_EFFECT = { alpha: 0, subsample: 1, colsample_bytree: 1 };

let booster;

const calls = {
  hello: () => ({ protocol: 1, unsupported: ["several_targets"] }),
  train({ params, X, y, weight, rounds }) {
    if (!(params.objective in LOSSES)) throw new Unsupported(`it lacks ${params.objective}`);
    for (const [name, value] of Object.entries(params)) {
      if (!PARAMETERS.has(name) && value !== NO_EFFECT[name]) throw new Unsupported(`it lacks ${name}`);
    }
    booster = new Booster(params, X, y, weight, rounds);
    return ["predict_margin", "predict", "trees", "gradients"];
  },
  predict_margin: ({ X }) => booster.margins(X),
  predict: ({ X }) => booster.margins(X).map(booster.loss.link),
  trees: () => booster.trees,
  gradients: ({ margins }) => booster.gradients(margins),
};

// An array arrives as its bytes. This makes it a list, or a list of rows.
function unpack(_, value) {
  if (value?.base64 === undefined) return value;
  const Numbers = { float32: Float32Array, float64: Float64Array }[value.dtype];
  const flat = Array.from(new Numbers(Uint8Array.from(Buffer.from(value.base64, "base64")).buffer));
  const [rows, columns] = value.shape;
  if (columns === undefined) return flat;
  return Array.from({ length: rows }, (_, row) => flat.slice(row * columns, (row + 1) * columns));
}

for await (const line of createInterface({ input: process.stdin })) {
  let reply;
  try {
    const request = JSON.parse(line, unpack);
    reply = { ok: calls[request.call](request) };
  } catch (error) {
    if (!(error instanceof Unsupported)) console.error(error);
    reply = { [error instanceof Unsupported ? "unsupported" : "error"]: error.message };
  }
  console.log(JSON.stringify(reply));
}
